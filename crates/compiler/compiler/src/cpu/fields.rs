//! Structure splitting: turns a `local` array of structs into an array for each field.
//!
//! A loop over the array then finds each field's values end to end, so that its
//! [vector code](super::iterations) needs no gathers. The array keeps its size. Its layout can
//! change unseen if each use of it is a plain load or store of one field.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use super::build::advance;
use super::target::Target;
use crate::ir::{Builder, Layout, OffsetTerm, Opcode, Type, Value};
use crate::local_variables;

/// A pointer into the array.
#[derive(Clone, Default)]
struct Position {
    /// Integers, each with how many structs it counts.
    indices: Vec<(Value, i64)>,
    /// In bytes.
    offset: i64,
}

/// Splits the arrays of `item` that can be.
pub fn split(target: &Target, item: Value) {
    for array in local_variables::used_by(target.module, item) {
        let (mut element, layout) = (array.value_type(), target.layout);
        while element.is_array() {
            element = element.element();
        }
        let size = layout.size(element) as i64;
        if !element.is_struct() || size == 0 {
            continue;
        }
        let Some(accesses) = accesses(item, array, size, layout) else { continue };
        let field = |(access, position): &(Value, Position)| {
            let start = position.offset.rem_euclid(size);
            (start, start + layout.store_size(access.moved().ty()) as i64)
        };
        let mut fields: Vec<_> = accesses.iter().map(field).chain([(size, size)]).collect();
        fields.sort_unstable();
        fields.dedup();
        if fields.windows(2).any(|pair| pair[0].1 > pair[1].0) {
            continue;
        }
        let length = layout.size(array.value_type()) as i64 / size;
        for found @ (access, position) in &accesses {
            let (builder, (start, end)) = (&Builder::before(*access), field(found));
            let mut pointer = array;
            for &(index, factor) in &position.indices {
                pointer = builder.gep(
                    Type::i8().array((factor * (end - start)) as u64),
                    pointer,
                    &[index],
                );
            }
            let offset = start * length + position.offset.div_euclid(size) * (end - start);
            let pointer = advance(builder, pointer, Type::i64().const_int(offset));
            access.set_operand(usize::from(access.is(Opcode::LLVMStore)), pointer);
            access.set_alignment(1);
        }
    }
}

/// The loads and stores of `array`, whose structs have `size` bytes, unless it has any other use.
fn accesses(
    item: Value,
    array: Value,
    size: i64,
    layout: Layout,
) -> Option<Vec<(Value, Position)>> {
    let (mut work, mut found) = (vec![(array, Position::default())], Vec::new());
    while let Some((pointer, position)) = work.pop() {
        for user in pointer.users() {
            if !user.is_instruction() || user.block().function() != item {
                continue;
            }
            match user.opcode()? {
                Opcode::LLVMLoad | Opcode::LLVMStore
                    if user.moved() != pointer && !user.is_atomic() =>
                {
                    found.push((user, position.clone()));
                }
                Opcode::LLVMGetElementPtr if !user.ty().is_vector() => {
                    let mut moved = position.clone();
                    for term in layout.offset_terms(user) {
                        match term {
                            OffsetTerm::Field(offset) => moved.offset += offset as i64,
                            OffsetTerm::Scaled(index, bytes) => {
                                moved.add(index, bytes as i64, size)?
                            }
                        }
                    }
                    work.push((user, moved));
                }
                _ => return None,
            }
        }
    }
    Some(found)
}

impl Position {
    /// Moves by `index` times `bytes`. That fails if the field would then depend on the index.
    fn add(&mut self, index: Value, bytes: i64, size: i64) -> Option<()> {
        match index.as_int() {
            Some(count) => self.offset += i64::from(i32::try_from(count.checked_mul(bytes)?).ok()?),
            None if bytes % size == 0 => self.indices.push((index, bytes / size)),
            None => return None,
        }
        Some(())
    }
}
