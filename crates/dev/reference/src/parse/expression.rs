//! Parses OpenCL C's expressions, by recursive descent. Binary operators are parsed by precedence
//! climbing.
//!
//! `peek` looks at a token, `take` consumes one, `eat` consumes it only if it matches, and `expect`
//! panics unless it does. `list` parses items between commas, up to a closing token.

use super::Parser;
use crate::syntax::Expression::{self, *};
use crate::syntax::Operator::{self, *};
use crate::types::{DOUBLE, FLOAT, INT, Kind, LONG, Scalar, Type, UINT, ULONG};

/// Each operator, and how tightly it binds. `||` and `&&` come below them, at 1 and 2.
const OPERATORS: [(&str, Operator, u32); 16] = [
    ("|", Or, 3),
    ("^", Xor, 4),
    ("&", And, 5),
    ("==", Equal, 6),
    ("!=", NotEqual, 6),
    ("<", Less, 7),
    ("<=", LessOrEqual, 7),
    (">", Greater, 7),
    (">=", GreaterOrEqual, 7),
    ("<<", ShiftLeft, 8),
    (">>", ShiftRight, 8),
    ("+", Add, 9),
    ("-", Subtract, 9),
    ("*", Multiply, 10),
    ("/", Divide, 10),
    ("%", Remainder, 10),
];

fn operator(token: &str) -> Option<(Operator, u32)> {
    OPERATORS.iter().find(|it| it.0 == token).map(|&(_, operator, level)| (operator, level))
}

fn int(value: u64) -> Expression {
    Constant(INT, value)
}

/// `++` or `--`, as a compound assignment. The postfix forms give the old value.
fn step(token: &str, target: Expression, gives_old: bool) -> Expression {
    let operator = Some(if token == "++" { Add } else { Subtract });
    Assign { operator, operands: [target, int(1)].into(), gives_old }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Expression {
        let first = self.assignment();
        if self.eat(",") { Comma([first, self.expression()].into()) } else { first }
    }

    pub(super) fn assignment(&mut self) -> Expression {
        let left = self.binary(1);
        if self.eat("?") {
            let then = self.expression();
            self.expect(":");
            return Conditional([left, then, self.assignment()].into());
        }
        // `binary` has taken every comparison, so what ends in `=` assigns.
        let Some(prefix) = self.peek(0).strip_suffix('=') else { return left };
        self.take();
        let operator = operator(prefix).map(|(operator, _)| operator);
        Assign { operator, operands: [left, self.assignment()].into(), gives_old: false }
    }

    fn binary(&mut self, least_level: u32) -> Expression {
        let truth = |value| Binary(NotEqual, [value, int(0)].into());
        let mut left = self.unary();
        loop {
            left = if least_level <= 1 && self.eat("||") {
                Conditional([left, int(1), truth(self.binary(2))].into())
            } else if least_level <= 2 && self.eat("&&") {
                Conditional([left, truth(self.binary(3)), int(0)].into())
            } else if let Some((operator, level)) = operator(self.peek(0))
                && level >= least_level
            {
                self.take();
                Binary(operator, [left, self.binary(level + 1)].into())
            } else {
                return left;
            };
        }
    }

    fn unary(&mut self) -> Expression {
        let primary = match self.take() {
            "-" => return Negate(self.unary().into()),
            "~" => return Complement(self.unary().into()),
            "!" => return Binary(Equal, [self.unary(), int(0)].into()),
            "&" => return Address(self.unary().into()),
            "*" => return Index([self.unary(), int(0)].into()),
            token @ ("++" | "--") => return step(token, self.unary(), false),
            "(" if self.starts_type(self.peek(0)) => {
                let ty = self.type_name();
                self.expect(")");
                if !(matches!(ty, Type::Number(_, 2..)) && self.eat("(")) {
                    return Cast(ty, self.unary().into());
                }
                Vector(ty, self.list(")", Self::assignment))
            }
            "(" => {
                let inner = self.expression();
                self.expect(")");
                inner
            }
            token if token.starts_with(|first: char| first.is_ascii_digit()) => number(token),
            name if self.eat("(") => Call(name.to_owned(), self.list(")", Self::assignment)),
            name => Name(name.to_owned()),
        };
        self.postfixes(primary)
    }

    fn postfixes(&mut self, mut base: Expression) -> Expression {
        loop {
            base = if self.eat("[") {
                let index = self.expression();
                self.expect("]");
                Index([base, index].into())
            } else if self.eat(".") {
                Member(base.into(), self.take().to_owned())
            } else if self.eat("->") {
                Member(Index([base, int(0)].into()).into(), self.take().to_owned())
            } else if matches!(self.peek(0), "++" | "--") {
                step(self.take(), base, true)
            } else {
                return base;
            };
        }
    }
}

fn number(token: &str) -> Expression {
    let hexadecimal = token.strip_prefix("0x");
    if hexadecimal.is_none() && token.contains(['.', 'e']) {
        return match token.strip_suffix('f') {
            Some(digits) => Constant(FLOAT, digits.parse::<f32>().expect(token).to_bits().into()),
            None => Constant(DOUBLE, token.parse::<f64>().expect(token).to_bits()),
        };
    }
    let digits = hexadecimal.unwrap_or(token).trim_end_matches(['u', 'l']);
    let value = u64::from_str_radix(digits, if hexadecimal.is_some() { 16 } else { 10 });
    let value = value.expect(token);
    // Its type is the first that its suffix and its base allow, and that can hold it.
    let is_allowed = |ty: &Scalar| match ty.kind {
        _ if token.contains('l') && ty.bytes < 8 => false,
        Kind::Signed => !token.contains('u'),
        _ => token.contains('u') || hexadecimal.is_some(),
    };
    let mut types = [INT, UINT, LONG, ULONG].into_iter().filter(is_allowed);
    Constant(types.find(|ty| ty.saturate(value.into()) == value).expect(token), value)
}
