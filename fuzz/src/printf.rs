//! The fuzz target for the host's side of a kernel's `printf`. A device writes a *record* of 64-bit
//! words to a buffer for each call: the number of its format, and then its arguments. The host
//! makes text of those.
//!
//! An input is a format, a NUL, and the words of a buffer.

use sluice_abi::print::{Piece, RUN_TIME_FORMAT, pieces};
use sluice_device::format_records;

/// The most that one word can print: the widest field, and the 309 digits of the largest `double`.
const WORD_BYTES: usize = (1 << 16) + 320;

pub fn check(input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (format, buffer) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let words: Vec<_> = buffer.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();

    // The compiler and the host must agree on the length of a record, or the next is misread.
    let printed = print(format, &[record(format), vec![2]].concat());
    assert!(printed.ends_with(b"\0"), "the second record is printed");

    // No word can make the host print a format twice, or more than one field.
    let printed = print(format, &words);
    assert!(printed.len() <= words.len() * WORD_BYTES.max(format.len()));
    let half = print(format, &words[..words.len() / 2]);
    assert!(printed.starts_with(&half), "a full buffer loses only the end");

    let escaped = format.split(|&byte| byte == b'%').collect::<Vec<_>>().join(b"%%".as_slice());
    assert_eq!(print(&escaped, &[1]), format, "text is printed as it is");
    !printed.is_empty()
}

/// What is printed if the program's format 1 is `format`, and its format 2 is a single NUL.
fn print(format: &[u8], words: &[u64]) -> Vec<u8> {
    let mut printed = Vec::new();
    format_records(&[format.into(), vec![0]], words, |text| printed.extend(text));
    printed
}

/// A record as the device writes it. Each word is a small number, or the string `!`.
fn record(format: &[u8]) -> Vec<u64> {
    // This stands for a format that is not a string literal, whose text is in the record itself.
    if format == RUN_TIME_FORMAT {
        let text = |text: &[u8; 8]| u64::from_le_bytes(*text);
        return vec![1, text(b"%d %s\0\0\0"), 2, 1, 7, 2, 0, text(b"string\0\0")];
    }
    // A conversion takes a word for each `*`, and one for each element of its value.
    let words = pieces(format).map(|piece| match piece {
        Piece::Text(_) => 0,
        Piece::Conversion(conversion) => conversion.stars() + conversion.lanes as usize,
    });
    [vec![1], vec![b'!'.into(); words.sum()]].concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let formats = [
        "",
        "plain, 100%% and 5%y\n",
        "%d %5i|%-5u|%#x %03o %c %hhd %hu %ld %llX %zu",
        "%f %.2e %+g % a %F %E %G %A",
        "%*d|%-*.*f|%.*s|%8s|%p",
        "%.1v4hlf %v3hhd %#v2hx %v8lu %v16lg",
    ];
    let seed = |format: &[u8]| {
        let words = record(format).into_iter().flat_map(u64::to_le_bytes);
        format.iter().copied().chain([0]).chain(words).collect()
    };
    formats.map(str::as_bytes).map(seed).into()
}
