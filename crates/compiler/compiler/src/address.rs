//! Decomposes an address into a base pointer, scaled integer terms and a constant offset.
//!
//! Two addresses with the same base and terms are a known distance apart, which is how
//! neighbouring accesses are found. Arithmetic narrower than 64 bits is taken apart only if
//! it cannot wrap, since otherwise extending `a + b` differs from adding the extended `a` and `b`.

use crate::ir::{Layout, Opcode, Type, Value};

/// How far into its operands an index is taken apart.
const DEEPEST: u32 = 8;

/// How an integer is extended to the 64 bits of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// It has all 64 bits, and so wraps as the address does.
    Full,
    Signed,
    Unsigned,
}

/// An integer that an address depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    /// In bytes.
    pub scale: i64,
}

/// Exactly `base + terms + offset`, unless the pointer is poison.
#[derive(Clone, Debug)]
pub struct Address {
    base: Value,
    terms: Vec<Term>,
    /// In bytes.
    pub offset: i64,
}

impl Address {
    pub fn of(pointer: Value, layout: Layout) -> Self {
        let mut address = Self { base: pointer, terms: Vec::new(), offset: 0 };
        while let Some(steps) = steps(address.base, layout) {
            for (index, scale) in steps {
                let extension =
                    if index.ty() == Type::i64() { Extension::Full } else { Extension::Signed };
                address.add(Term { value: index, extension, scale }, 0);
            }
            address.base = address.base.operand(0);
        }
        address
    }

    /// Whether the two differ only in their offsets.
    pub fn is_near(&self, other: &Self) -> bool {
        self.base == other.base
            && self.terms.len() == other.terms.len()
            && self.terms.iter().all(|term| other.terms.contains(term))
    }

    pub fn base(&self) -> Value {
        self.base
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The values that it depends on, each with its factor in bytes.
    pub fn parts(&self) -> impl Iterator<Item = (Value, i64)> {
        self.terms.iter().map(|term| (term.value, term.scale)).chain([(self.base, 1)])
    }

    fn add(&mut self, term: Term, depth: u32) {
        use Opcode::*;
        let Term { value, extension, scale } = term;
        let constant = |value: Value| match extension {
            Extension::Unsigned => value.as_uint().map(|number| number as i64),
            _ => value.as_int(),
        };
        if let Some(number) = constant(value) {
            self.offset = self.offset.wrapping_add(scale.wrapping_mul(number));
            return;
        }
        let distributes = || match extension {
            Extension::Full => true,
            Extension::Signed => value.has_no_signed_wrap(),
            Extension::Unsigned => value.has_no_unsigned_wrap(),
        };
        let part = |index, extension, factor: i64| Term {
            value: value.operand(index),
            extension,
            scale: scale.wrapping_mul(factor),
        };
        let right = || constant(value.operand(1));
        // A left shift counts as a multiplication, if its factor fits an `i32`.
        let shift = || right().filter(|bits| (0..31).contains(bits)).map(|bits| 1 << bits);
        let parts = match value.opcode().filter(|_| depth < DEEPEST) {
            Some(LLVMAdd) if distributes() => vec![part(0, extension, 1), part(1, extension, 1)],
            Some(LLVMOr) if value.is_disjoint() => {
                vec![part(0, extension, 1), part(1, extension, 1)]
            }
            Some(LLVMSub) if distributes() => vec![part(0, extension, 1), part(1, extension, -1)],
            Some(LLVMMul) if distributes() => {
                Vec::from_iter(right().map(|by| part(0, extension, by)))
            }
            Some(LLVMShl) if distributes() => {
                Vec::from_iter(shift().map(|by| part(0, extension, by)))
            }
            Some(LLVMSExt) if extension != Extension::Unsigned => {
                vec![part(0, Extension::Signed, 1)]
            }
            Some(LLVMZExt) if value.is_non_negative() => vec![part(0, Extension::Signed, 1)],
            Some(LLVMZExt) => vec![part(0, Extension::Unsigned, 1)],
            _ => Vec::new(),
        };
        if !parts.is_empty() {
            return parts.into_iter().for_each(|part| self.add(part, depth + 1));
        }
        match self
            .terms
            .iter_mut()
            .find(|known| (known.value, known.extension) == (value, extension))
        {
            Some(known) => known.scale = known.scale.wrapping_add(scale),
            None => self.terms.push(term),
        }
    }
}

/// The indices of an address computation, each with the size of what it counts.
fn steps(pointer: Value, layout: Layout) -> Option<Vec<(Value, i64)>> {
    let mut ty = pointer.is(Opcode::LLVMGetElementPtr).then(|| pointer.gep_source_type())?;
    let step = |(position, index): (usize, Value)| {
        if position > 0 {
            ty = ty.is_array().then(|| ty.element())?;
        }
        (index.ty().is_int() && index.ty().bits() <= 64).then(|| (index, layout.size(ty) as i64))
    };
    pointer.operands().into_iter().skip(1).enumerate().map(step).collect()
}
