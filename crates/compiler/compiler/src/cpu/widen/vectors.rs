//! Wide types, and broadcasts, shuffles and blends on them. Part of the widener, which emits SIMD
//! code with one work-item in each lane.
//!
//! The *wide* form of a type holds one value of it for each lane, end to end.

use super::Widener;
use crate::ir::{Type, Value};

/// `ty` with elements that lie in a vector as they would in an array.
pub fn storable(ty: Type) -> Type {
    if !ty.scalar().is_int() {
        return ty;
    }
    let element = Type::int(ty.scalar().bits().next_power_of_two().max(8));
    if ty.is_vector() { element.vector(ty.lanes()) } else { element }
}

/// The type that holds a `ty` for each of `width` lanes.
pub fn wide_type(ty: Type, width: u32) -> Type {
    if ty.is_struct() {
        let fields: Vec<_> = ty.fields().into_iter().map(|it| wide_type(it, width)).collect();
        return Type::structure(&fields);
    }
    ty.scalar().vector(ty.components() * width)
}

impl Widener<'_> {
    /// The type that holds a `ty` for each lane.
    pub(super) fn wide_type(&self, ty: Type) -> Type {
        wide_type(ty, self.width)
    }

    /// `value` for each lane.
    pub(super) fn splat(&self, value: Value) -> Value {
        let ty = value.ty();
        if ty.is_struct() {
            self.assemble(self.wide_type(ty), |at| {
                self.splat(self.builder.extract_value(value, at))
            })
        } else if ty.is_vector() {
            self.pick(value, (0..self.width).flat_map(|_| 0..ty.lanes()))
        } else {
            self.builder.splat(value, self.width)
        }
    }

    /// The constant `0, stride, 2 * stride` and so on.
    pub(super) fn steps(&self, ty: Type, stride: i64) -> Value {
        let step = |lane: u32| ty.const_int(stride.wrapping_mul(lane.into()));
        Value::vector(&(0..self.width).map(step).collect::<Vec<_>>())
    }

    /// The elements of `vector` at `indices`.
    pub(super) fn pick(&self, vector: Value, indices: impl IntoIterator<Item = u32>) -> Value {
        let indices: Vec<_> = indices.into_iter().collect();
        if indices.iter().copied().eq(0..vector.ty().lanes()) {
            return vector;
        }
        self.builder.shuffle(vector, vector.ty().poison(), &indices)
    }

    /// Each lane of `vector`, `times` times over.
    pub(super) fn repeat(&self, vector: Value, times: u32) -> Value {
        self.pick(vector, (0..self.width * times).map(|index| index / times))
    }

    /// Vectors of one type end to end, and then perhaps poison.
    pub(super) fn concatenate(&self, mut parts: Vec<Value>) -> Value {
        while parts.len() > 1 {
            let ty = parts[0].ty();
            let all: Vec<_> = (0..2 * ty.lanes()).collect();
            let join = |pair: &[Value]| {
                self.builder.shuffle(pair[0], pair.get(1).copied().unwrap_or(ty.poison()), &all)
            };
            parts = parts.chunks(2).map(join).collect();
        }
        parts[0]
    }

    /// A struct with the given fields.
    pub(super) fn assemble(&self, ty: Type, mut field: impl FnMut(u32) -> Value) -> Value {
        let insert = |made, at| self.builder.insert_value(made, field(at), at);
        (0..ty.fields().len() as u32).fold(ty.poison(), insert)
    }

    /// `then` in the lanes of `mask` and `otherwise` in the rest, for any wide type.
    pub(super) fn blend(&self, mask: Value, then: Value, otherwise: Value) -> Value {
        let (builder, ty) = (&self.builder, then.ty());
        if ty.is_struct() {
            return self.assemble(ty, |at| {
                self.blend(
                    mask,
                    builder.extract_value(then, at),
                    builder.extract_value(otherwise, at),
                )
            });
        }
        builder.select(self.repeat(mask, ty.lanes() / self.width), then, otherwise)
    }
}
