//! `printf`: its format strings, and the buffer that device code fills.
//!
//! A buffer is an array of 64-bit words. The first counts the words that kernels have asked for,
//! which may be more than fit. Records follow, until that count or a word of zero. A record is one
//! more than its format's index in [`Kernel::formats`](crate::program::Kernel::formats), then the
//! values of each conversion. A number takes a word, with floating point as `double`. A string
//! takes its bytes, a NUL, and padding to a whole word.
//!
//! If the format is [`RUN_TIME_FORMAT`], the record instead holds the real format as a string, the
//! number of arguments, and each argument after the number of its words. A pointer takes a word for
//! its address, and then a string, which is empty unless the format prints it with `%s`.

c_layout! {
    constants {
        /// What devices report as the most that one launch can print.
        pub const PROMISED_PRINT_BYTES: u32 = 1 << 20;
        /// The size of a buffer. A number often takes more room here than in print.
        pub const PRINT_WORDS: u32 = 1 << 20;
    }
}

/// Stands among a kernel's formats for those that the compiler cannot know.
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
    /// The size of an integer element.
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

/// Cuts up a format string. A `%` that starts no valid conversion is text.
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

/// Reads what follows a `%`, and returns the rest too.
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
    is_valid.then_some((Conversion { layout, lanes, bits, specifier }, rest))
}

fn look_up<'a>(text: &'a [u8], table: &[(&str, u32)]) -> Option<(u32, &'a [u8])> {
    table.iter().find_map(|&(prefix, value)| Some((value, text.strip_prefix(prefix.as_bytes())?)))
}

fn skip_number(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"*").unwrap_or_else(|| skip(text, |byte| byte.is_ascii_digit()))
}

fn skip(text: &[u8], is_skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_skipped(byte)).count()..]
}
