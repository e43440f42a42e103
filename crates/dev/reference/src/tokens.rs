//! The reference interpreter's lexer and preprocessor. It splits source into tokens, and expands
//! object-like and function-like `#define`s. Other directives are ignored.

use std::collections::HashMap;

/// Longer ones come before those that they start with.
const OPERATORS: [&str; 21] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "->",
];

struct Macro<'a> {
    parameters: Option<Vec<&'a str>>,
    body: Vec<&'a str>,
}

/// The tokens of `source`.
pub fn preprocess(source: &str) -> Vec<String> {
    let source = source.replace("\\\n", " ");
    let (mut macros, mut tokens) = (HashMap::new(), Vec::new());
    for line in source.lines() {
        let line = line.split_once("//").map_or(line, |(code, _)| code).trim_start();
        if let Some(definition) = line.strip_prefix("#define ") {
            let (name, rest) = definition.split_at(token_length(definition));
            let (parameters, body) = match rest.strip_prefix('(').and_then(|it| it.split_once(')'))
            {
                Some((list, body)) => (Some(list.split(',').map(str::trim).collect()), body),
                None => (None, rest),
            };
            macros.insert(name, Macro { parameters, body: split(body) });
        } else if !line.starts_with('#') {
            tokens.extend(split(line));
        }
    }
    expand(&tokens, &macros).into_iter().map(str::to_owned).collect()
}

fn split(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        if text.is_empty() {
            return tokens;
        }
        let (token, rest) = text.split_at(token_length(text));
        tokens.push(token);
        text = rest;
    }
}

fn token_length(text: &str) -> usize {
    let is_number = text.starts_with(|first: char| first.is_ascii_digit());
    let ends_word = |c: char| !(c.is_ascii_alphanumeric() || c == '_' || is_number && c == '.');
    match text.find(ends_word).unwrap_or(text.len()) {
        0 => OPERATORS.iter().find(|&it| text.starts_with(it)).map_or(1, |it| it.len()),
        length => length,
    }
}

/// No macro may mention itself.
fn expand<'a>(tokens: &[&'a str], macros: &HashMap<&str, Macro<'a>>) -> Vec<&'a str> {
    let (mut tokens, mut expanded) = (tokens.iter().copied(), Vec::new());
    while let Some(token) = tokens.next() {
        let Some(Macro { parameters, body }) = macros.get(token) else {
            expanded.push(token);
            continue;
        };
        let arguments = if parameters.is_some() { arguments(&mut tokens) } else { Vec::new() };
        let mut replacement = Vec::new();
        for token in body {
            match parameters.iter().flatten().position(|parameter| parameter == token) {
                Some(index) => replacement.extend(&arguments[index]),
                None => replacement.push(*token),
            }
        }
        expanded.extend(expand(&replacement, macros));
    }
    expanded
}

/// Takes the list in parentheses that follows a macro's name.
fn arguments<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Vec<Vec<&'a str>> {
    assert_eq!(tokens.next(), Some("("), "a macro lacks its arguments");
    let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
    loop {
        let token = tokens.next().expect("a macro's arguments do not end");
        if depth == 0 && matches!(token, "," | ")") {
            arguments.push(std::mem::take(&mut current));
            if token == ")" {
                return arguments;
            }
        } else {
            depth += i32::from(token == "(") - i32::from(token == ")");
            current.push(token);
        }
    }
}
