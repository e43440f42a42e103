//! The reference interpreter's values. It runs a work-group in lockstep, so an expression gives one
//! value for each work-item, and an execution mask says which work-items are active.

use crate::types::{Kind, Scalar, Type};

/// The work-items of a group, by their local linear ids.
pub struct Items {
    pub count: usize,
    /// Those that run the current statement, in order.
    pub active: Vec<usize>,
}

/// One value for each work-item. Those of the inactive ones mean nothing.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub scalar: Scalar,
    /// How many components each work-item has.
    pub length: usize,
    bits: Vec<u64>,
}

impl Value {
    /// The bits of one component. A scalar stands for a vector of any length.
    pub fn get(&self, item: usize, component: usize) -> u64 {
        self.bits[if self.length == 1 { item } else { item * self.length + component }]
    }

    pub fn set(&mut self, item: usize, component: usize, bits: u64) {
        self.bits[item * self.length + component] = bits;
    }

    pub fn integer(&self, item: usize, component: usize) -> i128 {
        self.scalar.integer(self.get(item, component))
    }

    /// Whether a scalar integer or a pointer is not 0.
    pub fn holds(&self, item: usize) -> bool {
        assert!(self.length == 1 && self.scalar.kind != Kind::Float, "a test of `{:?}`", self.ty);
        self.bits[item] != 0
    }
}

impl Items {
    /// The value in which each active work-item's components are `bits(item, component)`.
    pub fn make(&self, ty: impl Into<Type>, mut bits: impl FnMut(usize, usize) -> u64) -> Value {
        let ty = ty.into();
        let (scalar, length) = ty.components();
        let mut value = Value { ty, scalar, length, bits: vec![0; self.count * length] };
        for component in 0..length {
            for &item in &self.active {
                value.set(item, component, bits(item, component));
            }
        }
        value
    }

    /// Converts as a cast does, and a vector component by component.
    pub fn convert(&self, value: Value, ty: &Type) -> Value {
        if value.ty == *ty {
            return value;
        }
        let (to, length) = ty.components();
        assert!(value.length == 1 || value.length == length, "`{:?}` as `{ty:?}`", value.ty);
        self.make(ty.clone(), |item, at| value.scalar.convert(value.get(item, at), to))
    }

    /// Keeps active those for which `test` holds, and returns the others.
    pub fn keep(&mut self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        self.active.extract_if(.., |&mut item| !test(item)).collect()
    }

    /// Makes `others` active again.
    pub fn resume(&mut self, others: Vec<usize>) {
        self.active.extend(others);
        self.active.sort();
    }
}
