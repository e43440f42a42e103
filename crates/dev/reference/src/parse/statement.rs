//! Parses OpenCL C's statements, by recursive descent. All three kinds of loop become one [`Loop`].
//!
//! `peek` looks at a token, `take` consumes one, `eat` consumes it only if it matches, and `expect`
//! panics unless it does. `rest` is the tokens that remain, so restoring it backtracks.

use super::Parser;
use crate::syntax::{Expression, Loop, Statement};

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Statement {
        if self.starts_type(self.peek(0)) {
            return Statement::Declaration(self.declaration());
        }
        let start = self.rest;
        let (statement, end) = match self.take() {
            ";" => return Statement::Block(Vec::new()),
            "{" => return Statement::Block(self.rest_of_block()),
            "if" => {
                let (test, then) = (self.condition(), self.statement());
                let otherwise = self.eat("else").then(|| self.statement().into());
                return Statement::If(test, then.into(), otherwise);
            }
            "switch" => {
                let selector = self.condition();
                self.expect("{");
                return Statement::Switch(selector, self.rest_of_block());
            }
            "for" => {
                self.expect("(");
                let first = self.statement();
                let [test, step] = [";", ")"].map(|end| {
                    let expression = self.expression_before(end);
                    self.expect(end);
                    expression
                });
                let repeated = Loop { tests_first: true, test, step, body: self.statement() };
                return Statement::Block(vec![first, Statement::Loop(repeated.into())]);
            }
            "while" => {
                let (test, body) = (Some(self.condition()), self.statement());
                return Statement::Loop(Loop { tests_first: true, test, step: None, body }.into());
            }
            "do" => {
                let body = self.statement();
                self.expect("while");
                let test = Some(self.condition());
                (Statement::Loop(Loop { tests_first: false, test, step: None, body }.into()), ";")
            }
            "case" => (Statement::Case(Some(self.take().parse().expect("a number"))), ":"),
            "default" => (Statement::Case(None), ":"),
            "goto" => (Statement::Goto(self.take().to_owned()), ";"),
            "break" => (Statement::Break, ";"),
            "continue" => (Statement::Continue, ";"),
            "return" => (Statement::Return(self.expression_before(";")), ";"),
            label if self.peek(0) == ":" => (Statement::Label(label.to_owned()), ":"),
            _ => {
                self.rest = start;
                (Statement::Expression(self.expression()), ";")
            }
        };
        self.expect(end);
        statement
    }

    fn rest_of_block(&mut self) -> Vec<Statement> {
        let mut statements = Vec::new();
        while !self.eat("}") {
            statements.push(self.statement());
        }
        statements
    }

    fn condition(&mut self) -> Expression {
        self.expect("(");
        let condition = self.expression();
        self.expect(")");
        condition
    }

    fn expression_before(&mut self, end: &str) -> Option<Expression> {
        (self.peek(0) != end).then(|| self.expression())
    }
}
