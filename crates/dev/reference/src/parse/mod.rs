//! The reference interpreter's recursive-descent parser of OpenCL C. It panics on a syntax error.

mod declaration;
mod expression;
mod statement;

use std::collections::HashMap;

use crate::syntax::Program;
use crate::types::Type;

struct Parser<'a> {
    rest: &'a [String],
    typedefs: HashMap<String, Type>,
}

pub fn program(tokens: &[String]) -> Program {
    let mut parser = Parser { rest: tokens, typedefs: HashMap::new() };
    let mut program = Program::default();
    while !parser.rest.is_empty() {
        parser.external_declaration(&mut program);
    }
    program
}

impl<'a> Parser<'a> {
    /// The token that is `ahead` after the next one, or nothing at the end.
    fn peek(&self, ahead: usize) -> &'a str {
        self.rest.get(ahead).map_or("", String::as_str)
    }

    fn take(&mut self) -> &'a str {
        self.rest.split_off_first().expect("the source ends too soon")
    }

    /// Takes the next token if it is `token`.
    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek(0) == token;
        if is_next {
            self.take();
        }
        is_next
    }

    fn expect(&mut self, token: &str) {
        if !self.eat(token) {
            panic!(
                "expected `{token}` before `{}`",
                self.rest[..self.rest.len().min(12)].join(" ")
            );
        }
    }

    /// Parses items with commas between them, and then the token `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",");
            }
            items.push(item(self));
        }
        items
    }
}
