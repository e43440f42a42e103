//! The reference interpreter's evaluation of OpenCL C expressions. A work-group runs in lockstep,
//! so each is evaluated at once for all the *active* work-items, those whose control flow has
//! reached it.
//!
//! Types are worked out along with values, so both sides of a conditional are walked even if no
//! work-item takes one of them.
//!
//! A `Value` holds the bits of each vector component (`at`) for each work-item (`item`) of the
//! group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items. A
//! `Place` is an lvalue, with an address for each work-item, and `Machine` is the interpreter's
//! state.

use std::mem::replace;

use super::Machine;
use super::place::Place;
use crate::arithmetic::binary;
use crate::builtins::Builtins;
use crate::syntax::{Expression, Operator};
use crate::types::{INT, Type};
use crate::value::Value;

enum Operand {
    Place(Place),
    Value(Value),
}

impl<'a> Machine<'a> {
    pub(super) fn value(&mut self, expression: &'a Expression) -> Value {
        let operand = self.operand(expression);
        self.value_of(operand)
    }

    fn value_of(&self, operand: Operand) -> Value {
        match operand {
            Operand::Value(value) => value,
            Operand::Place(place) => match place.ty.clone() {
                Type::Array(element, _) => place.pointer(Type::clone(&element)),
                _ => self.load(&place),
            },
        }
    }

    fn place(&mut self, expression: &'a Expression) -> Place {
        let Operand::Place(place) = self.operand(expression) else { panic!("an lvalue is needed") };
        place
    }

    fn operand(&mut self, expression: &'a Expression) -> Operand {
        Operand::Value(match expression {
            Expression::Name(name) => return Operand::Place(self.variable(name)),
            Expression::Index(operands) => return Operand::Place(self.index(operands)),
            Expression::Member(base, name) => return self.member(base, name),
            &Expression::Constant(scalar, bits) => self.items.make(scalar, |_, _| bits),
            Expression::Call(name, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
                if let Some(function) = self.program.functions.get(name) {
                    self.call(function, arguments)
                } else {
                    let Self { group, items, memory, arguments: kernel_arguments, .. } = self;
                    Builtins { group, items, memory, kernel_arguments }.call(name, arguments)
                }
            }
            Expression::Cast(ty, operand) => {
                let value = self.value(operand);
                self.items.convert(value, ty)
            }
            Expression::Vector(ty, parts) => self.vector(ty, parts),
            Expression::Address(operand) => {
                let place = self.place(operand);
                let ty = place.ty.clone();
                place.pointer(ty)
            }
            // Multiplying, unlike subtracting from 0, gives a floating-point zero the other sign.
            Expression::Negate(operand) => self.with_minus_one(Operator::Multiply, operand),
            Expression::Complement(operand) => self.with_minus_one(Operator::Xor, operand),
            Expression::Binary(operator, operands) => {
                let [left, right] = operands.each_ref().map(|operand| self.value(operand));
                binary(&self.items, *operator, left, right)
            }
            Expression::Conditional(operands) => self.conditional(operands),
            Expression::Comma(operands) => {
                self.value(&operands[0]);
                self.value(&operands[1])
            }
            Expression::Assign { operator, operands, gives_old } => {
                let (value, place) = (self.value(&operands[1]), self.place(&operands[0]));
                let Some(operator) = *operator else {
                    return Operand::Value(self.store(&place, value));
                };
                let old = self.load(&place);
                let new = self.store(&place, binary(&self.items, operator, old.clone(), value));
                if *gives_old { old } else { new }
            }
        })
    }

    fn with_minus_one(&mut self, operator: Operator, operand: &'a Expression) -> Value {
        let value = self.value(operand);
        binary(&self.items, operator, value, self.items.make(INT, |_, _| INT.wrap(-1)))
    }

    fn index(&mut self, [base, index]: &'a [Expression; 2]) -> Place {
        let pointer = match self.operand(base) {
            Operand::Place(vector) if matches!(vector.ty, Type::Number(..)) => {
                let (element, _) = vector.ty.components();
                vector.pointer(element.into())
            }
            other => self.value_of(other),
        };
        let index = self.value(index);
        let pointer = binary(&self.items, Operator::Add, pointer, index);
        Place::new(&self.items, pointer.ty.target(), |item| pointer.get(item, 0))
    }

    fn member(&mut self, base: &'a Expression, name: &str) -> Operand {
        let base = self.operand(base);
        if let Operand::Place(record) = &base
            && let Type::Record(fields) = &record.ty
        {
            let field = fields.iter().find(|field| field.name == name).expect(name);
            return Operand::Place(record.part(&self.items, &field.ty, field.offset));
        }
        let (letters, order) =
            name.strip_prefix('s').map_or((name, "xyzw"), |digits| (digits, "0123456789abcdef"));
        let swizzle: Vec<_> = letters.chars().map(|it| order.find(it).expect(name)).collect();
        match base {
            Operand::Place(mut vector) if vector.swizzle.is_none() => {
                vector.ty = Type::Number(vector.ty.components().0, swizzle.len());
                vector.swizzle = Some(swizzle);
                Operand::Place(vector)
            }
            other => {
                let vector = self.value_of(other);
                let ty = Type::Number(vector.scalar, swizzle.len());
                Operand::Value(self.items.make(ty, |item, at| vector.get(item, swizzle[at])))
            }
        }
    }

    fn vector(&mut self, ty: &Type, parts: &'a [Expression]) -> Value {
        let parts: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
        let sources = parts.iter().flat_map(|part| (0..part.length).map(move |at| (part, at)));
        let (sources, (element, length)) = (sources.collect::<Vec<_>>(), ty.components());
        assert!(sources.len() == 1 || sources.len() == length, "the parts of a `{ty:?}`");
        self.items.make(ty.clone(), |item, at| {
            let (part, at) = sources[at % sources.len()];
            part.scalar.convert(part.get(item, at), element)
        })
    }

    fn conditional(&mut self, [test, then, otherwise]: &'a [Expression; 3]) -> Value {
        // This leaves active those for which the test holds, and `resume` makes others active
        // again.
        let failed = self.keep_where(test);
        let then = self.value(then);
        let passed = replace(&mut self.items.active, failed);
        let otherwise = self.value(otherwise);
        let ty = then.ty.common(&otherwise.ty);
        let mut result = self.items.convert(otherwise, &ty);
        for &item in &passed {
            for at in 0..result.length {
                result.set(item, at, then.scalar.convert(then.get(item, at), result.scalar));
            }
        }
        self.items.resume(passed);
        result
    }
}
