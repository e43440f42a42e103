//! Parses OpenCL C's declarations, by recursive descent: types, variables and functions.
//!
//! `peek` looks at a token, `take` consumes one, `eat` consumes it only if it matches, and `expect`
//! panics unless it does. `list` parses items between commas, up to a closing token.

use super::Parser;
use crate::syntax::{Function, Initialiser, Program, Variable};
use crate::types::{Field, INT, Type};

const QUALIFIERS: [&str; 12] = [
    "const",
    "constant",
    "global",
    "kernel",
    "local",
    "private",
    "read_only",
    "read_write",
    "restrict",
    "static",
    "volatile",
    "write_only",
];

/// What the declarators of one declaration have in common.
struct Specifiers {
    ty: Type,
    /// Whether it is `local` or `constant`, so that a work-group has one copy, and not each
    /// work-item.
    is_shared: bool,
}

impl Parser<'_> {
    pub(super) fn external_declaration(&mut self, program: &mut Program) {
        if self.eat("typedef") {
            let named = self.declaration().into_iter().map(|it| (it.name, it.ty));
            return self.typedefs.extend(named);
        }
        let start = self.rest;
        let specifiers = self.specifiers();
        let Variable { name, ty: result, .. } = self.declarator(&specifiers);
        if !self.eat("(") {
            self.rest = start;
            return program.variables.extend(self.declaration());
        }
        if self.peek(1) == ")" {
            self.eat("void");
        }
        let parameters = self.list(")", |parser| {
            let specifiers = parser.specifiers();
            parser.declarator(&specifiers)
        });
        program.functions.insert(name, Function { result, parameters, body: self.statement() });
    }

    pub(super) fn starts_type(&self, token: &str) -> bool {
        QUALIFIERS.contains(&token)
            || matches!(token, "enum" | "struct" | "union")
            || self.named_type(token).is_some()
    }

    /// Parses as far as the semicolon. An `enum` declares a variable for each of its constants.
    pub(super) fn declaration(&mut self) -> Vec<Variable> {
        if self.eat("enum") {
            self.expect("{");
            let specifiers = Specifiers { ty: INT.into(), is_shared: false };
            let constants = self.list("}", |parser| parser.declarator(&specifiers));
            self.expect(";");
            return constants;
        }
        let specifiers = self.specifiers();
        self.list(";", |parser| parser.declarator(&specifiers))
    }

    /// Parses the type in a cast.
    pub(super) fn type_name(&mut self) -> Type {
        let ty = self.specifiers().ty;
        self.pointers_to(ty)
    }

    fn named_type(&self, name: &str) -> Option<Type> {
        match name {
            "void" => Some(Type::Void),
            _ => Type::number(name).or_else(|| self.typedefs.get(name).cloned()),
        }
    }

    fn specifiers(&mut self) -> Specifiers {
        let is_shared = self.qualifiers();
        let ty = match self.take() {
            "struct" => self.record(false),
            "union" => self.record(true),
            name => self.named_type(name).unwrap_or_else(|| panic!("`{name}` is not a type")),
        };
        Specifiers { ty, is_shared: is_shared | self.qualifiers() }
    }

    /// Skips qualifiers and attributes, and says whether `local` or `constant` was among them.
    /// `aligned` needs no action, since the address of every variable is a multiple of 2^32.
    fn qualifiers(&mut self) -> bool {
        let mut is_shared = false;
        loop {
            if QUALIFIERS.contains(&self.peek(0)) {
                is_shared |= matches!(self.take(), "local" | "constant");
            } else if self.eat("__attribute__") {
                self.skip_parentheses();
            } else {
                return is_shared;
            }
        }
    }

    fn skip_parentheses(&mut self) {
        self.expect("(");
        while !self.eat(")") {
            if self.peek(0) == "(" {
                self.skip_parentheses();
            } else {
                self.take();
            }
        }
    }

    fn record(&mut self, is_union: bool) -> Type {
        self.expect("{");
        let (mut fields, mut end) = (Vec::new(), 0usize);
        while !self.eat("}") {
            for Variable { name, ty, .. } in self.declaration() {
                let offset = if is_union { 0 } else { end.next_multiple_of(ty.align()) };
                end = offset + ty.size();
                fields.push(Field { name, ty, offset });
            }
        }
        Type::Record(fields.into())
    }

    fn pointers_to(&mut self, mut ty: Type) -> Type {
        while self.eat("*") {
            self.qualifiers();
            ty = Type::Pointer(ty.into());
        }
        ty
    }

    fn declarator(&mut self, specifiers: &Specifiers) -> Variable {
        // Before a `*`, the address space is that of the pointer's target.
        let is_shared = specifiers.is_shared && self.peek(0) != "*";
        let mut ty = self.pointers_to(specifiers.ty.clone());
        let name = self.take().to_owned();
        if self.eat("[") {
            ty = Type::Array(ty.into(), self.take().parse().expect("an array's length"));
            self.expect("]");
        }
        self.qualifiers();
        let initialiser = self.eat("=").then(|| self.initialiser());
        Variable { name, ty, is_shared, initialiser }
    }

    fn initialiser(&mut self) -> Initialiser {
        if self.eat("{") {
            Initialiser::List(self.list("}", Self::initialiser))
        } else {
            Initialiser::Value(self.assignment())
        }
    }
}
