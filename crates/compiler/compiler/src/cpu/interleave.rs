//! Gives each SIMD lane its own copy of a kernel's private arrays, before work-items are put in
//! lanes.
//!
//! Where escape analysis can see every access to an array, the copies are interleaved word by word,
//! as a structure of arrays. Lanes with the same index then touch neighbouring words, which takes
//! one vector access. Otherwise the copies lie end to end.

use std::collections::HashSet;

use super::build::{advance, count};
use super::placeholder::Placeholder;
use super::private::{array_bytes, arrays};
use super::target::Target;
use crate::ir::{Builder, Opcode, Place, Type, Value};

/// The widest word.
const WORD_BYTES: u64 = 8;

/// Makes the private arrays of `function` serve `width` lanes.
pub fn replicate_arrays(target: &Target, function: Value, width: u32) {
    for array in arrays(function) {
        let accesses = accesses(target, array);
        let align = array.alignment().max(WORD_BYTES as u32);
        let bytes = array_bytes(target, array).next_multiple_of(align.into());
        let builder = Builder::at_start(function);
        let copies = builder.alloca(Type::i8().array(bytes * u64::from(width)), align.max(32));
        let lane = Placeholder::Lane.call(target.module, &builder);
        let Some(accesses) = accesses else {
            array.replace_with(builder.offset(copies, builder.mul(lane, Value::u64(bytes))));
            continue;
        };
        array.replace_with(copies);
        let sizes = accesses.iter().filter(|&&access| access.address().is_some());
        let word = sizes.map(|&access| piece_bytes(target, access)).max().unwrap_or(4);
        let words = Words { target, copies, lane, word, width: width.into() };
        for access in accesses {
            if access.address().is_some() {
                words.move_value(access)
            } else {
                words.move_bytes(access)
            }
        }
    }
}

/// The loads, stores, fills and copies that reach `array`, if nothing else does, and they reach
/// nothing else in private memory.
fn accesses(target: &Target, array: Value) -> Option<Vec<Value>> {
    use Opcode::*;
    let (mut pointers, mut work) = (HashSet::from([array]), vec![array]);
    let (mut found, mut merges) = (Vec::new(), Vec::new());
    while let Some(pointer) = work.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                LLVMGetElementPtr | LLVMPHI | LLVMSelect => {
                    merges.push(user);
                    work.extend(pointers.insert(user).then_some(user));
                }
                LLVMICmp => merges.push(user),
                LLVMLoad | LLVMStore if !user.is_atomic() && is_divisible(target, user) => {
                    (user.is(LLVMLoad) || user.operand(0) != pointer).then(|| found.push(user))?;
                }
                LLVMCall if is_block_move(user) && !found.contains(&user) => found.push(user),
                _ => return None,
            }
        }
    }
    let is_closed = |merge: &Value| {
        merge
            .operands()
            .iter()
            .all(|operand| !operand.ty().is_pointer() || pointers.contains(operand))
    };
    merges.iter().all(is_closed).then_some(found)
}

/// Whether a call fills or copies a fixed number of bytes.
fn is_block_move(call: Value) -> bool {
    matches!(call.called_intrinsic().as_deref(), Some("llvm.memset" | "llvm.memcpy"))
        && call.operand(2).as_uint().is_some_and(|bytes| bytes > 0)
}

/// The size of the aligned pieces that a load or store is made of.
fn piece_bytes(target: &Target, access: Value) -> u64 {
    let element = target.layout.store_size(access.moved().ty().scalar());
    (1 << element.trailing_zeros()).min(access.alignment().into()).min(WORD_BYTES)
}

fn is_divisible(target: &Target, access: Value) -> bool {
    let ty = access.moved().ty();
    ty.scalar().is_float()
        || ty.scalar().is_int() && ty.scalar().bits().is_multiple_of(8)
        || ty.is_pointer() && piece_bytes(target, access) == WORD_BYTES
}

/// One interleaved array. Pointers into it go on being computed as if there were one copy.
struct Words<'a> {
    target: &'a Target<'a>,
    copies: Value,
    /// A call that stands for the work-item's lane number, until a later stage supplies it.
    lane: Value,
    word: u64,
    width: u64,
}

impl Words<'_> {
    /// The address of this lane's copy of the aligned piece of `bytes` at `pointer`.
    fn locate(&self, builder: &Builder, pointer: Value, bytes: u64) -> Value {
        let [pointer, start] = [pointer, self.copies].map(|p| builder.ptrtoint(p, Type::i64()));
        let offset = builder.sub(pointer, start);
        let within =
            builder.and(offset, Value::u64(if bytes < self.word { self.word - 1 } else { 0 }));
        let row = builder.mul(builder.sub(offset, within), Value::u64(self.width));
        let column = builder.add(builder.mul(self.lane, Value::u64(self.word)), within);
        advance(builder, advance(builder, self.copies, row), column)
    }

    fn move_value(&self, access: Value) {
        let (builder, ty) = (&Builder::before(access), access.moved().ty());
        let pointer = access.address().expect("it is a load or a store");
        let (bytes, total) = (piece_bytes(self.target, access), self.target.layout.store_size(ty));
        let place = |index: u32| {
            self.locate(
                builder,
                advance(builder, pointer, Value::u64(u64::from(index) * bytes)),
                bytes,
            )
        };
        if bytes == total {
            access.replace_operand(pointer, place(0));
            return access.set_alignment(bytes as u32);
        }
        let is_element = bytes == self.target.layout.store_size(ty.scalar());
        let piece = if is_element { ty.scalar() } else { Type::int(8 * bytes as u32) };
        let (count, align) = ((total / bytes) as u32, bytes as u32);
        if access.is(Opcode::LLVMLoad) {
            let pieces = (0..count).fold(piece.vector(count).poison(), |made, index| {
                builder.insert_element(
                    made,
                    builder.load(piece, place(index), align),
                    Value::u32(index),
                )
            });
            return access.replace_with(builder.bitcast(pieces, ty));
        }
        let pieces = builder.bitcast(access.moved(), piece.vector(count));
        for index in 0..count {
            builder.store(builder.extract_element(pieces, Value::u32(index)), place(index), align);
        }
        access.erase();
    }

    /// Turns a fill or a copy into a loop. If a copy's other operand is a private array too, the
    /// new accesses to it are rewritten when that array is.
    fn move_bytes(&self, call: Value) {
        let (to, from) = (call.operand(0), call.operand(1));
        let total = call.operand(2).as_uint().expect("the size is fixed");
        let align = |index| call.int_attribute(Place::Parameter(index), "align").unwrap_or(1);
        let is_fill = !from.ty().is_pointer();
        let align = if is_fill { align(0) } else { align(0).min(align(1)) };
        let bytes = align.min(1 << total.trailing_zeros()).min(self.word);
        let piece = Type::int(8 * bytes as u32);

        let before = call.block();
        let after = call.split_before();
        before.terminator().expect("splitting adds a jump").erase();
        let builder = &Builder::at_end(before);
        count(builder, Value::u64(0), Value::u64(total), bytes as u32, |offset| {
            let place = |side: Value| {
                let pointer = advance(builder, side, offset);
                if self.holds(side) { self.locate(builder, pointer, bytes) } else { pointer }
            };
            let value = if is_fill {
                builder.mul(builder.zext(from, piece), piece.const_int(0x0101_0101_0101_0101))
            } else {
                builder.load(piece, place(from), bytes as u32)
            };
            builder.store(value, place(to), bytes as u32);
        });
        builder.jump(after);
        call.erase();
    }

    /// Whether `pointer` points into this array. It must do so either always or never.
    fn holds(&self, pointer: Value) -> bool {
        let (mut seen, mut work) = (HashSet::new(), vec![pointer]);
        while let Some(value) = work.pop() {
            let passes = [Opcode::LLVMGetElementPtr, Opcode::LLVMPHI, Opcode::LLVMSelect];
            if seen.insert(value) && passes.into_iter().any(|opcode| value.is(opcode)) {
                work.extend(
                    value.operands().into_iter().filter(|operand| operand.ty().is_pointer()),
                );
            }
        }
        seen.contains(&self.copies)
    }
}
