//! Turns the records of a `printf` buffer into text. A record is one call: the number of its
//! format, counted from 1, and then its values, all as 64-bit words. If the compiler did not know
//! the format, the record holds that too. [`sluice_abi::print`] has the details. Each element of a
//! value is formatted by C's `snprintf`.
//!
//! A faulty kernel can write anything there, so no word is trusted.
//!
//! `pieces` splits a format into plain text and conversions. A conversion's `layout` is its flags,
//! width and precision, `stars` counts the `*` among those, `lanes` is its vector length, and
//! `bits` is the size of an integer element.

use std::ffi::{CString, c_char, c_int};
use std::slice::Iter;

use sluice_abi::print::{Conversion, Piece, RUN_TIME_FORMAT, pieces};

/// A greater width, or precision of a number, is cut to this.
const MAX_FIELD: i32 = 1 << 16;
/// A few records can stand for gigabytes of text, so it is passed on once there is this much.
const BATCH_BYTES: usize = 8 << 20;

/// Gives `emit` the text of the records in `words`, up to the first that is not valid.
pub fn format_records(formats: &[Vec<u8>], words: &[u64], mut emit: impl FnMut(&[u8])) {
    let mut text = Vec::new();
    let mut write = |format: &[u8], values: &mut Iter<u64>| {
        for piece in pieces(format) {
            match piece {
                Piece::Text(piece) => text.extend(piece),
                Piece::Conversion(piece) => write_conversion(&mut text, &piece, values)?,
            }
            if text.len() >= BATCH_BYTES {
                emit(&text);
                text.clear();
            }
        }
        Some(())
    };
    let mut words = words.iter();
    let mut write_record = || {
        let format = formats.get(words.next()?.checked_sub(1)? as usize)?;
        // This placeholder stands for a format that the compiler did not know.
        if format != RUN_TIME_FORMAT {
            return write(format, &mut words);
        }
        let format = read_string(&mut words)?.into_bytes();
        let values = values_for(&format, &read_arguments(&mut words)?);
        // Too few arguments cut this call's text short, and later records are still in place.
        write(&format, &mut values.iter());
        Some(())
    };
    while write_record().is_some() {}
    emit(&text);
}

/// The words of each argument, in a record that holds its own format.
fn read_arguments<'a>(words: &mut Iter<'a, u64>) -> Option<Vec<&'a [u64]>> {
    let mut arguments = Vec::new();
    for _ in 0..*words.next()? {
        let length = *words.next()? as usize;
        let (argument, rest) = words.as_slice().split_at_checked(length)?;
        arguments.push(argument);
        *words = rest.iter();
    }
    Some(arguments)
}

/// What the record would hold had the compiler known `format`, up to an argument that does not fit.
fn values_for(format: &[u8], arguments: &[&[u64]]) -> Vec<u64> {
    let mut arguments = arguments.iter();
    let mut values = Vec::new();
    let mut add = |conversion: &Conversion| {
        for _ in 0..conversion.stars() {
            values.push(*arguments.next()?.first()?);
        }
        let argument = arguments.next()?;
        let is_string = conversion.specifier == b's';
        values.extend(if is_string {
            argument.get(1..)?
        } else {
            argument.get(..conversion.lanes as usize)?
        });
        Some(())
    };
    for piece in pieces(format) {
        if let Piece::Conversion(conversion) = piece
            && add(&conversion).is_none()
        {
            break;
        }
    }
    values
}

fn write_conversion(
    text: &mut Vec<u8>,
    conversion: &Conversion,
    words: &mut Iter<u64>,
) -> Option<()> {
    let format = c_format(conversion, words)?;
    let unused_bits = 64 - conversion.bits;
    for lane in 0..conversion.lanes {
        if lane > 0 {
            text.push(b',');
        }
        macro_rules! write_as_c {
            ($value:expr) => {{
                let value = $value;
                // SAFETY: the format has one conversion, which takes a value of this type.
                append(text, |to, room| unsafe { libc::snprintf(to, room, format.as_ptr(), value) })
            }};
        }
        match conversion.specifier {
            b's' => {
                let string = read_string(words)?;
                write_as_c!(string.as_ptr())
            }
            b'c' => write_as_c!(*words.next()? as c_int),
            b'p' => write_as_c!(*words.next()? as *const u8),
            b'd' | b'i' => write_as_c!((words.next()? << unused_bits).cast_signed() >> unused_bits),
            b'o' | b'u' | b'x' | b'X' => write_as_c!(words.next()? << unused_bits >> unused_bits),
            _ => write_as_c!(f64::from_bits(*words.next()?)),
        }
    }
    Some(())
}

/// The conversion for one element in C, with no `*`, and with integers as `long long`.
fn c_format(conversion: &Conversion, words: &mut Iter<u64>) -> Option<CString> {
    let layout = str::from_utf8(conversion.layout).ok()?;
    let sizes = layout.trim_start_matches(['-', '+', ' ', '#', '0']);
    let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(w, p)| (w, Some(p)));
    let mut number = |text: &str| match text {
        "*" => Some(*words.next()? as i32),
        "" => Some(0),
        digits => Some(digits.parse().unwrap_or(i32::MAX)),
    };

    let mut format = format!("%{}", layout.strip_suffix(sizes)?);
    // A width of zero would read as a flag, and a negative precision counts as none.
    match number(width)?.clamp(-MAX_FIELD, MAX_FIELD) {
        0 => {}
        width => format += &width.to_string(),
    }
    match precision.map_or(Some(-1), number)? {
        ..0 => {}
        precision if conversion.specifier == b's' => format += &format!(".{precision}"),
        precision => format += &format!(".{}", precision.min(MAX_FIELD)),
    }
    if b"diouxX".contains(&conversion.specifier) {
        format += "ll";
    }
    format.push(conversion.specifier.into());
    CString::new(format).ok()
}

fn read_string(words: &mut Iter<u64>) -> Option<CString> {
    let mut bytes = words.flat_map(|word| word.to_le_bytes());
    let mut string = Vec::new();
    while let byte @ 1.. = bytes.next()? {
        string.push(byte);
    }
    CString::new(string).ok()
}

/// Appends the output of a call of `snprintf`.
fn append(text: &mut Vec<u8>, snprintf: impl Fn(*mut c_char, usize) -> c_int) {
    let length = usize::try_from(snprintf(std::ptr::null_mut(), 0)).unwrap_or(0);
    let start = text.len();
    text.resize(start + length + 1, 0);
    snprintf(text[start..].as_mut_ptr().cast(), length + 1);
    text.pop();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length of each batch that is printed.
    fn batches(format: &str, words: &[u64]) -> Vec<usize> {
        let mut lengths = Vec::new();
        format_records(&[format.into()], words, |text| lengths.push(text.len()));
        lengths
    }

    #[test]
    fn a_huge_field_is_cut_however_it_is_given() {
        let most = MAX_FIELD as usize;
        for format in ["%2000000000d", "%-99999999999999999999d", "%.2000000000x"] {
            assert_eq!(batches(format, &[1, 7]), [most], "{format}");
        }
        assert_eq!(batches("%*d", &[1, i32::MIN as u64, 7]), [most]);
        assert_eq!(batches("%.*f", &[1, i32::MAX as u64, 0]), [most + 2]);
    }

    #[test]
    fn a_precision_never_cuts_more_of_a_string_than_it_says() {
        let words = [vec![1], vec![u64::from_le_bytes(*b"abcdefgh"); 10_000], vec![0]].concat();
        assert_eq!(batches("%.70000s", &words), [70_000]);
    }

    #[test]
    fn a_string_with_no_end_is_not_printed() {
        assert_eq!(batches("%9s%9s", &[1, u64::MAX]), [0]);
    }

    #[test]
    fn much_text_is_not_held_at_once() {
        assert_eq!(batches("%65536c", &[1; 2 * 129]), [BATCH_BYTES, 65_536]);
    }
}
