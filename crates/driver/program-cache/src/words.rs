//! Splits a string of build options into words.
//!
//! The specification says only that a directory may be in double quotes, and that a definition is
//! read as in `#define`. So double quotes group and a backslash escapes, as with other drivers,
//! while an apostrophe is an ordinary character of a path or of a character constant. Apostrophes
//! quote only where they enclose a whole value that is no character constant.

/// Gives `None` if a double quote is never closed.
pub fn split(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let mut words: Vec<Vec<u8>> = Vec::new();
    while !rest.is_empty() {
        let follows_define = words.last().is_some_and(|word| word == b"-D");
        let is_definition = follows_define || rest.starts_with(b"-D");
        words.push(take_word(&mut rest, is_definition)?);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

/// The text that [`split`] turns into these words.
pub fn join(words: &[Vec<u8>]) -> Vec<u8> {
    let quoted = |word: &Vec<u8>| {
        let is_special = |byte: &u8| byte.is_ascii_whitespace() || b"\"'\\".contains(byte);
        if !word.is_empty() && !word.iter().any(is_special) {
            return word.clone();
        }
        let mut text = vec![b'"'];
        for &byte in word {
            text.extend(is_escapable(byte, true).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'"');
        text
    };
    Vec::from_iter(words.iter().map(quoted)).join(&b' ')
}

fn take_word(rest: &mut &[u8], is_definition: bool) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    let mut in_quotes = false;
    loop {
        let (kept, used) = match **rest {
            [] if in_quotes => return None,
            [] => return Some(word),
            [byte, ..] if byte.is_ascii_whitespace() && !in_quotes => return Some(word),
            [b'"', ..] => {
                in_quotes = !in_quotes;
                (&rest[..0], 1)
            }
            [b'\\', next, ..] if is_escapable(next, in_quotes) => (&rest[1..2], 2),
            [b'\'', ..] if !in_quotes => read_apostrophe(rest, &word, is_definition),
            _ => (&rest[..1], 1),
        };
        word.extend(kept);
        *rest = &rest[used..];
    }
}

/// Before a letter or a digit, a backslash starts one of C's escape sequences, and so it stays.
fn is_escapable(byte: u8, in_quotes: bool) -> bool {
    if in_quotes { matches!(byte, b'"' | b'\\') } else { !byte.is_ascii_alphanumeric() }
}

/// Reads from the apostrophe at the start of `text`, which follows `word`. Returns what to add to
/// the word, and how many bytes that stands for.
fn read_apostrophe<'a>(text: &'a [u8], word: &[u8], is_definition: bool) -> (&'a [u8], usize) {
    let in_macro_body = is_definition && word.contains(&b'=');
    if in_macro_body {
        // The character may be a space or a quote, which must not be taken for one.
        match text {
            [_, b'\\', _, b'\'', ..] => return (&text[..4], 4),
            [_, _, b'\'', ..] => return (&text[..3], 3),
            _ => {}
        }
    }
    let is_quoting = |inside: &&[u8]| {
        if in_macro_body {
            // Without a space or a quote, it is a constant such as `'\x41'` or `'RGBA'`.
            let needs_quoting = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'"';
            word.ends_with(b"=") && inside.iter().any(needs_quoting)
        } else {
            matches!(word, b"" | b"-D" | b"-I")
        }
    };
    match enclosed(text).filter(is_quoting) {
        Some(inside) => (inside, inside.len() + 2),
        None => (&text[..1], 1),
    }
}

/// What lies between the apostrophe at the start of `text` and the next, if that one ends a word.
fn enclosed(text: &[u8]) -> Option<&[u8]> {
    let mut parts = text[1..].splitn(2, |&byte| byte == b'\'');
    let (inside, after) = (parts.next()?, parts.next()?);
    after.first().is_none_or(u8::is_ascii_whitespace).then_some(inside)
}
