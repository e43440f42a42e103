//! Gives each SIMD lane its own copy of a kernel's private arrays, before work-items are put in
//! lanes.
//!
//! Where escape analysis can see every access to an array, the copies are interleaved word by word,
//! as a structure of arrays. Lanes with the same index then touch neighbouring words, which takes
//! one vector access. Otherwise the copies lie end to end.
//!
//! The analysis follows an array into *helpers*, the functions that were not inlined. Each is
//! cloned for the way in which its arguments are interleaved, and is given the address of the
//! lane's first word.

use std::collections::{HashMap, HashSet};

use super::analysis::Address;
use super::build::{advance, count};
use super::callee;
use super::placeholder::Placeholder;
use super::private::{array_bytes, arrays};
use super::target::Target;
use crate::ir::{Builder, Opcode, Place, Type, Value};

/// The widest word.
const WORD_BYTES: u64 = 8;

/// For each call, the arguments that point into interleaved arrays: their indices and word sizes.
type Calls = Vec<(Value, Vec<(usize, u64)>)>;
/// For each parameter of a helper that has been looked at, what it needs.
type Known = HashMap<Value, Option<Needs>>;

/// A copy of `item` whose private arrays serve `width` lanes.
pub fn with_lanes(target: &Target, item: Value, width: u32) -> Value {
    let copy = item.clone_function();
    if !arrays(copy).is_empty() {
        replicate_arrays(target, copy, width);
        target.run(copy, "instsimplify,early-cse");
    }
    copy
}

/// Makes the private arrays of `function` serve `width` lanes.
pub fn replicate_arrays(target: &Target, function: Value, width: u32) {
    let (mut calls, mut known) = (Calls::new(), Known::new());
    for array in arrays(function) {
        let word = Needs::of(target, array, &mut known).and_then(Needs::word);
        let align = array.alignment().max(WORD_BYTES as u32);
        let bytes = array_bytes(target, array).next_multiple_of(align.into());
        let builder = Builder::at_start(function);
        let copies = builder.alloca(Type::i8().array(bytes * u64::from(width)), align.max(32));
        let lane = Placeholder::Lane.call(target.module, &builder);
        let Some(word) = word else {
            array.replace_with(builder.offset(copies, builder.mul(lane, Value::u64(bytes))));
            continue;
        };
        array.replace_with(copies);
        Words { target, copies, lane, word, width: width.into() }.move_all(&mut calls);
    }
    redirect(target, calls, width);
}

/// Makes each call go to a clone of its helper that knows how its arguments are interleaved.
fn redirect(target: &Target, calls: Calls, width: u32) {
    for (call, mut arguments) in calls {
        arguments.sort_unstable();
        let (helper, mut inner) = (call.callee(), Calls::new());
        let letters = arguments.iter().map(|(index, word)| format!(".{index}w{word}"));
        let name = format!("{}{}by{width}", helper.name(), letters.collect::<String>());
        let clone = target.module.function(&name).unwrap_or_else(|| {
            let clone = helper.clone_function();
            clone.set_name(&name);
            clone.forget_scopes();
            for (index, word) in arguments {
                clone.remove_attribute(Place::Parameter(index), "align");
                // The argument already points to the lane's own word.
                let (copies, lane) = (clone.parameters()[index], Value::u64(0));
                Words { target, copies, lane, word, width: width.into() }.move_all(&mut inner);
            }
            redirect(target, inner, width);
            target.run(clone, "instsimplify,early-cse");
            clone
        });
        call.replace_operand(helper, clone);
    }
}

/// What the accesses to some memory ask of the size of its words, in bytes.
#[derive(Clone, Copy)]
struct Needs {
    /// The widest piece that any access moves, or 0. A smaller word splits it.
    widest: u64,
    /// No word may be smaller, since a pointer cannot be split.
    least: u64,
    /// No word may be larger, since a helper counts words from its argument.
    most: u64,
}

impl Needs {
    const NONE: Self = Self { widest: 0, least: 0, most: WORD_BYTES };

    /// Those of the memory at `start`, if every access to it can be seen.
    fn of(target: &Target, start: Value, known: &mut Known) -> Option<Self> {
        let mut needs = Self::NONE;
        for access in accesses(target, start)? {
            if access.address().is_some() {
                let widest = piece_bytes(target, access);
                let least = if access.moved().ty().is_pointer() { widest } else { widest.min(4) };
                needs = needs.and(Self { widest, least, ..Self::NONE });
            }
            for index in passed_arguments(access, start) {
                let parameter = access.callee().parameters()[index];
                if !known.contains_key(&parameter) {
                    let is_copied = access.callee().has_attribute(Place::Parameter(index), "byval");
                    let inner = Self::of(target, parameter, known).filter(|_| !is_copied);
                    known.insert(parameter, inner);
                }
                let address = Address::of(access.operand(index), target.layout);
                let steps = address.parts().filter(|part| part.0 != start).map(|part| part.1);
                let bits = steps.fold(address.offset | WORD_BYTES as i64, |bits, step| bits | step);
                let most = 1 << bits.trailing_zeros();
                needs = needs.and(known[&parameter]?).and(Self { most, ..Self::NONE });
            }
        }
        Some(needs)
    }

    fn and(self, other: Self) -> Self {
        Self {
            widest: self.widest.max(other.widest),
            least: self.least.max(other.least),
            most: self.most.min(other.most),
        }
    }

    fn word(self) -> Option<u64> {
        let wanted = if self.widest == 0 { 4 } else { self.widest };
        Some(wanted.min(self.most)).filter(|&word| word >= self.least)
    }
}

/// The indices of the arguments of `access` that point into `start`, if it calls a helper.
fn passed_arguments(access: Value, start: Value) -> Vec<usize> {
    let count = callee::of(access).map_or(0, |_| access.arguments().len());
    let is_passed = |&index: &usize| {
        access.operand(index).ty().is_pointer() && points_into(access.operand(index), start)
    };
    (0..count).filter(is_passed).collect()
}

/// The loads, stores, fills, copies and calls of helpers that reach `array`, if nothing else does,
/// and no pointer to it is mixed with another.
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
                LLVMCall if callee::of(user).is_some() => {
                    found.extend((!found.contains(&user)).then_some(user));
                }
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

/// Whether `pointer` points into the array at `start`. It must do so either always or never.
fn points_into(pointer: Value, start: Value) -> bool {
    let (mut seen, mut work) = (HashSet::new(), vec![pointer]);
    while let Some(value) = work.pop() {
        let passes = [Opcode::LLVMGetElementPtr, Opcode::LLVMPHI, Opcode::LLVMSelect];
        if seen.insert(value) && passes.into_iter().any(|opcode| value.is(opcode)) {
            work.extend(value.operands().into_iter().filter(|operand| operand.ty().is_pointer()));
        }
    }
    seen.contains(&start)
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
    /// Rewrites every access to the array, and adds the calls that are given it to `calls`.
    fn move_all(&self, calls: &mut Calls) {
        for access in accesses(self.target, self.copies).expect("the array has a word size") {
            if access.address().is_some() {
                self.move_value(access);
            } else if is_block_move(access) {
                self.move_bytes(access);
            } else {
                self.move_arguments(access, calls);
            }
        }
    }

    fn move_arguments(&self, call: Value, calls: &mut Calls) {
        let position = calls.iter().position(|known| known.0 == call).unwrap_or_else(|| {
            calls.push((call, Vec::new()));
            calls.len() - 1
        });
        for index in passed_arguments(call, self.copies) {
            call.set_operand(
                index,
                self.locate(&Builder::before(call), call.operand(index), self.word),
            );
            call.remove_attribute(Place::Parameter(index), "align");
            calls[position].1.push((index, self.word));
        }
    }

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
        let bytes = piece_bytes(self.target, access).min(self.word);
        let total = self.target.layout.store_size(ty);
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
                if points_into(side, self.copies) {
                    self.locate(builder, pointer, bytes)
                } else {
                    pointer
                }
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
}
