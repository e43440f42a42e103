//! `printf`: a parser for its format strings, and the layout of the buffer in which device code
//! leaves the arguments for the host to format.
//!
//! A buffer is an array of 64-bit words. The first counts the words that kernels have reserved,
//! which may be more than fit. A *record* for each call follows, up to that count or a word of
//! zero. A record's first word is its format's index in
//! [`Kernel::formats`](crate::program::Kernel::formats), plus 1. Then come the values for each
//! conversion. A number takes a word, with floating point as `double`. A string takes its bytes, a
//! NUL, and padding to a whole word.
//!
//! If the format is [`RUN_TIME_FORMAT`], the first word is instead followed by the real format as a
//! string, and the number of arguments. Then each argument has a word that gives its length in
//! words, and its value. A pointer's value is a word for its address, and then a string, which is
//! empty unless the format prints it with `%s`.
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

c_layout! {
    constants {
        /// What devices report as the most that one launch can print.
        pub const PROMISED_PRINT_BYTES: u32 = 1 << 20;
        /// The size of a buffer in words. That is more than is promised, since a number often takes
        /// more room here than as text.
        pub const PRINT_WORDS: u32 = 1 << 20;
    }
}

/// The entry in a kernel's list of formats that stands for any that is not a string literal.
pub const RUN_TIME_FORMAT: &[u8] = b"";

/// A part of a format string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Printed as it is.
    Text(&'a [u8]),
    /// Prints an argument.
    Conversion(Conversion<'a>),
}

/// One conversion specification, such as `%-8.2v4hlf`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion<'a> {
    /// The flags, width and precision. Each `*` takes an `int` before the value.
    pub layout: &'a [u8],
    /// The number of elements: 1 unless the argument is a vector.
    pub lanes: u32,
    /// The size of an integer element in bits, from the length modifier.
    pub bits: u32,
    /// The final letter.
    pub specifier: u8,
}

impl Conversion<'_> {
    /// How many arguments come before the value.
    pub fn stars(&self) -> usize {
        self.layout.iter().filter(|&&byte| byte == b'*').count()
    }
}

/// Splits a format string into text and conversions. A `%` that starts no valid conversion is text.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (&first, after_first) = format.split_first()?;
        let (piece, rest) = if let Some(rest) = format.strip_prefix(b"%%") {
            (Piece::Text(b"%"), rest)
        } else if first == b'%'
            && let Some((conversion, rest)) = conversion(after_first)
        {
            (Piece::Conversion(conversion), rest)
        } else {
            let rest = skip(after_first, |byte| byte != b'%');
            (Piece::Text(&format[..format.len() - rest.len()]), rest)
        };
        format = rest;
        Some(piece)
    })
}

/// Parses the conversion specification that follows a `%`. Returns it and the remaining text.
fn conversion(text: &[u8]) -> Option<(Conversion<'_>, &[u8])> {
    const LANES: &[(&str, u32)] = &[("v2", 2), ("v3", 3), ("v4", 4), ("v8", 8), ("v16", 16)];
    // C's `ll` and `z` are not OpenCL's, but programs use them.
    const BITS: &[(&str, u32)] =
        &[("hh", 8), ("hl", 32), ("h", 16), ("ll", 64), ("l", 64), ("z", 64)];

    let rest = skip_number(skip(text, |byte| b"-+ #0".contains(&byte)));
    let rest = rest.strip_prefix(b".").map_or(rest, skip_number);
    let layout = &text[..text.len() - rest.len()];
    let (lanes, rest) = look_up(rest, LANES).unwrap_or((1, rest));
    let (bits, rest) = look_up(rest, BITS).unwrap_or((32, rest));
    let (&specifier, rest) = rest.split_first()?;
    let is_valid =
        b"diouxXfFeEgGaA".contains(&specifier) || lanes == 1 && b"csp".contains(&specifier);
    if is_valid { Some((Conversion { layout, lanes, bits, specifier }, rest)) } else { None }
}

/// The value of the first prefix in `table` that `text` starts with, and the remaining text.
fn look_up<'a>(text: &'a [u8], table: &[(&str, u32)]) -> Option<(u32, &'a [u8])> {
    table.iter().find_map(|&(prefix, value)| Some((value, text.strip_prefix(prefix.as_bytes())?)))
}

/// Skips a width or a precision: digits, or a `*`.
fn skip_number(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"*").unwrap_or_else(|| skip(text, |byte| byte.is_ascii_digit()))
}

fn skip(text: &[u8], is_skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_skipped(byte)).count()..]
}
