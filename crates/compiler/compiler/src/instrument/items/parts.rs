//! Finds which bytes of an access matter, by a demanded-elements analysis.
//!
//! Clang reads `v[i].x` by loading the whole vector, and writes it by loading, changing and storing
//! the whole vector. Only the components that the source names are reported. A load whose value is
//! never used is not reported at all.

use std::collections::HashSet;

use crate::instrument::access::Access;
use crate::ir::{Builder, Layout, Opcode, Place, Type, Value};

/// An odd number with no pattern in its bits, for hashing.
const MIXER: u32 = 0x9E37_79B1;
/// A copy's digest is of this many of its first bytes, which cannot be padding.
const COPY_SAMPLE: u64 = 4;

/// Consecutive bytes of an access.
#[derive(PartialEq, Eq)]
pub struct Part {
    pub offset: u64,
    pub bytes: u64,
    /// That of the whole access.
    pub alignment: u64,
    /// Its index, if it is one component of a load whose components are only ever taken out singly.
    pub component: Option<u64>,
}

/// The instructions that have an effect or decide a branch, and all that those are computed from.
pub fn used_values(function: Value) -> HashSet<Value> {
    let mut work = function.instructions();
    work.retain(|it| it.has_side_effects() && !it.is(Opcode::LLVMLoad) || it.next().is_none());
    let mut used = HashSet::new();
    while let Some(value) = work.pop() {
        if value.is_instruction() && used.insert(value) {
            work.extend(value.operands());
        }
    }
    used
}

/// The parts of `access` that matter. A copy whose length is not constant has none.
pub fn of(access: Access, is_local: bool, used: &HashSet<Value>, layout: Layout) -> Vec<Part> {
    let instruction = access.instruction;
    let bytes = match instruction.is(Opcode::LLVMCall) {
        true => instruction.operand(2).as_uint(),
        false => access.bytes(&Builder::before(instruction), layout).as_uint(),
    };
    let Some(bytes) =
        bytes.filter(|&it| it > 0 && it <= u32::MAX.into() && used.contains(&instruction))
    else {
        return Vec::new();
    };
    let alignment = match instruction.is(Opcode::LLVMCall) {
        true => instruction.int_attribute(Place::Parameter(access.operand), "align").unwrap_or(1),
        false => instruction.alignment().into(),
    };
    let (ty, components) = match instruction.opcode() {
        Some(Opcode::LLVMLoad) if has_components(instruction) => {
            (instruction.ty(), demanded(instruction, instruction, used))
        }
        Some(Opcode::LLVMStore) if has_components(instruction.operand(0)) => {
            (instruction.operand(0).ty(), !kept(instruction.operand(0), instruction))
        }
        _ => return vec![Part { offset: 0, bytes, alignment, component: None }],
    };
    // Unaligned stores may overlap in part and still agree, so each component needs its own digest.
    let is_overlapping = access.mode.writes && alignment < bytes;
    // Then each component of local memory can be found uninitialised by itself.
    let is_picked = |it: &Value| it.is(Opcode::LLVMExtractElement) && it.operand(1).is_constant();
    let is_split = is_local && !access.mode.writes && instruction.users().iter().all(is_picked);
    let may_merge = !is_overlapping && !is_split;
    let (size, mut parts) = (bytes / u64::from(ty.lanes()), Vec::<Part>::new());
    for offset in
        (0..ty.lanes()).filter(|at| components >> at & 1 != 0).map(|at| size * u64::from(at))
    {
        match parts.last_mut().filter(|last| may_merge && last.offset + last.bytes == offset) {
            Some(last) => last.bytes += size,
            None => parts.push(Part {
                offset,
                bytes: size,
                alignment,
                component: is_split.then_some(offset / size),
            }),
        }
    }
    parts
}

fn has_components(value: Value) -> bool {
    value.ty().is_vector()
        && value.ty().lanes() <= u32::BITS
        && value.ty().element() != Type::bool()
}

/// The components of `vector` that are used, other than to be stored back where `load` found them.
fn demanded(vector: Value, load: Value, used: &HashSet<Value>) -> u32 {
    let lanes = vector.ty().lanes();
    let by = |user: Value| match user.opcode() {
        Some(Opcode::LLVMExtractElement) => component(user.operand(1)).unwrap_or(u32::MAX),
        Some(Opcode::LLVMInsertElement) => {
            demanded(user, load, used) & !component(user.operand(2)).unwrap_or(0)
        }
        Some(Opcode::LLVMShuffleVector) if has_components(user) => {
            let wanted = demanded(user, load, used);
            let picks = (0..).zip(user.shuffle_mask()).filter(|(at, _)| wanted >> at & 1 != 0);
            let own = picks
                .filter_map(|it| it.1)
                .filter(|it| user.operand((it / lanes) as usize) == vector);
            own.fold(0, |all, pick| all | 1 << (pick % lanes))
        }
        Some(Opcode::LLVMStore) if user.operand(1) == load.operand(0) => !kept(vector, user),
        _ => u32::MAX,
    };
    vector
        .users()
        .into_iter()
        .filter(|user| used.contains(user))
        .map(by)
        .fold(0, |all, it| all | it)
}

/// The components of `vector` with which `store` changes nothing: those that are undefined, or have
/// just been loaded from the same place.
fn kept(vector: Value, store: Value) -> u32 {
    let is_kept = |&at: &u32| match origin(vector, at) {
        None => true,
        Some((from, lane)) => {
            from.is(Opcode::LLVMLoad)
                && from != vector
                && from.operand(0) == store.operand(1)
                && lane == at
                && from.block() == store.block()
        }
    };
    (0..vector.ty().lanes()).filter(is_kept).fold(0, |all, at| all | 1 << at)
}

/// Follows a component back through insertions and shuffles. `None` if it is undefined.
fn origin(vector: Value, at: u32) -> Option<(Value, u32)> {
    match vector.opcode() {
        _ if vector.is_undefined() => None,
        Some(Opcode::LLVMInsertElement)
            if vector.operand(2).as_uint().is_some_and(|it| it != at.into()) =>
        {
            origin(vector.operand(0), at)
        }
        Some(Opcode::LLVMShuffleVector) => {
            let (pick, lanes) =
                (vector.shuffle_mask()[at as usize]?, vector.operand(0).ty().lanes());
            origin(vector.operand((pick / lanes) as usize), pick % lanes)
        }
        _ if vector.is_constant() && vector.const_element(at).is_some_and(Value::is_undefined) => {
            None
        }
        _ => Some((vector, at)),
    }
}

/// The bit for a constant index into a vector.
fn component(index: Value) -> Option<u32> {
    1u32.checked_shl(index.as_uint()?.try_into().ok()?)
}

impl Part {
    /// A hash, as `i32`, of the value that this part of `access` stores. A vector whose components
    /// are all the same has the hash of one of them.
    pub fn digest(&self, access: Access, builder: &Builder, layout: Layout) -> Value {
        let (instruction, zero) = (access.instruction, Value::u32(0));
        if !access.mode.writes || access.mode.is_atomic {
            return zero;
        }
        let value = match instruction.is(Opcode::LLVMStore) {
            true => instruction.operand(0),
            false if instruction.is_copy() => return self.digest_of_copy(instruction, builder),
            false => instruction.operand(1),
        };
        if !has_components(value) {
            return hash(value, builder, layout);
        }
        let size = layout.size(value.ty().element());
        let mut hashes = (self.offset / size..(self.offset + self.bytes) / size)
            .map(|at| hash(builder.extract_element(value, Value::u64(at)), builder, layout));
        let first = hashes.next().unwrap_or(zero);
        let mix =
            |all, next| builder.mul(builder.add(all, builder.sub(next, first)), Value::u32(MIXER));
        builder.add(hashes.fold(zero, mix), first)
    }

    /// The source may be out of bounds, unless it is the whole of a private variable. So any other
    /// is known only by its being no such variable, and all copies of those count as one value.
    fn digest_of_copy(&self, copy: Value, builder: &Builder) -> Value {
        if copy.operand(1).is(Opcode::LLVMAlloca) && self.bytes >= COPY_SAMPLE {
            builder.freeze(builder.load(Type::i32(), copy.operand(1), 1))
        } else {
            Value::u32(0)
        }
    }
}

fn hash(value: Value, builder: &Builder, layout: Layout) -> Value {
    let ty = value.ty();
    let bits = match ty {
        _ if value.is_undefined() => return Value::u32(0),
        _ if ty.is_pointer() => builder.ptrtoint(value, Type::i64()),
        _ if ty.is_float() => builder.bitcast(value, Type::int(8 * layout.size(ty) as u32)),
        _ if ty.is_int() => value,
        _ => return Value::u32(0),
    };
    let low = builder.resize(bits, Type::i32(), false);
    if bits.ty().bits() <= u32::BITS {
        return builder.freeze(low);
    }
    let high = builder.trunc(builder.lshr(bits, bits.ty().const_int(32)), Type::i32());
    builder.freeze(builder.add(low, builder.mul(high, Value::u32(MIXER))))
}
