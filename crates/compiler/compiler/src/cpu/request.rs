//! Scalar replacement of the arguments of `enqueue_kernel`, for as long as the vectoriser runs.
//!
//! The built-in library fills in a [`ChildRequest`], and an *argument block* with the child
//! kernel's captured variables, in private memory. It then calls the *primitive* `Enqueue`, an
//! undefined function that becomes a call to the runtime. In SIMD code each lane would need a copy
//! of both, and each of some twenty stores would be made lane by lane. So the fields and the
//! captures become the operands of one call, and go back into memory only within the loop over
//! lanes that the call becomes.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use std::mem::offset_of;

use sluice_abi::nested::ChildRequest;

use super::build::stack_slot;
use super::private::array_bytes;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Module, Opcode, Place, Type, Value};

/// The name of the function that is called, less its number of captured words.
const PREFIX: &str = "sluice.enqueue.";
/// A larger argument block stays in memory.
const MOST_WORDS: u64 = 32;

/// A call whose operands are the [`fields`] of a request, then any words of its argument block.
#[derive(Clone, Copy, Debug)]
pub struct Request(Value);

impl Request {
    /// The request that `instruction` makes.
    pub fn of(instruction: Value) -> Option<Self> {
        instruction.called_function()?.name().starts_with(PREFIX).then_some(Self(instruction))
    }

    /// The index of the child's code among the program's kernels, if it is a constant.
    pub fn kernel(self) -> Option<usize> {
        Some(self.field(offset_of!(ChildRequest, kernel)).as_uint()? as usize)
    }

    /// How many work-items the child has, if that is a constant other than 0.
    pub fn items(self) -> Option<u64> {
        let size = |dim: usize| {
            self.field(offset_of!(ChildRequest, range.global_size) + 8 * dim).as_uint()
        };
        (0..3).try_fold(1u64, |items, dim| items.checked_mul(size(dim)?)).filter(|&all| all > 0)
    }

    /// The call, whose result is that of `enqueue_kernel`.
    pub fn call(self) -> Value {
        self.0
    }

    /// The number at `offset` in its [`ChildRequest`].
    pub fn field(self, offset: usize) -> Value {
        self.0.operand(position(offset))
    }

    /// The words of the child's argument block, unless that is in memory.
    pub fn words(self) -> Option<Vec<Value>> {
        let is_absorbed = self.field(offset_of!(ChildRequest, arguments)).is_zero();
        is_absorbed.then(|| self.0.arguments().split_off(fields().count()))
    }

    /// Puts the words of the argument block in place of its address, if that is known.
    fn absorb_arguments(self, target: &Target) {
        let address = self.field(offset_of!(ChildRequest, arguments));
        let Some(block) = address.is(Opcode::LLVMPtrToInt).then(|| address.operand(0)) else {
            return;
        };
        if !block.is(Opcode::LLVMAlloca) || array_bytes(target, block) > 8 * MOST_WORDS {
            return;
        }
        let builder = Builder::before(self.0);
        let mut operands = self.0.arguments();
        operands[position(offset_of!(ChildRequest, arguments))] = Value::u64(0);
        let word = |index| builder.offset(block, Value::u64(8 * index));
        let words = 0..array_bytes(target, block) / 8;
        operands.extend(words.map(|index| builder.load(Type::i64(), word(index), 8)));
        self.0.replace_with(call(target.module, &builder, &operands));
    }

    /// Puts the operands back in memory, and calls the primitive.
    fn spill(self, enqueue: Value) {
        let builder = &Builder::before(self.0);
        let mut operands = self.0.arguments();
        let words = operands.split_off(fields().count());
        let store = |value, start, offset: usize| {
            builder.store(value, builder.offset(start, Value::u64(offset as u64)), 4);
        };
        if !words.is_empty() {
            let block = stack_slot(builder, Type::i64().array(words.len() as u64), 8);
            words.iter().enumerate().for_each(|(index, &word)| store(word, block, 8 * index));
            operands[position(offset_of!(ChildRequest, arguments))] =
                builder.ptrtoint(block, Type::i64());
        }
        let request = stack_slot(builder, Type::i8().array(size_of::<ChildRequest>() as u64), 8);
        fields().zip(operands).for_each(|((offset, _), value)| store(value, request, offset));
        self.0.replace_with(builder.call(enqueue, &[request]));
    }
}

/// Turns each call of the primitive in `item` into a [`Request`].
pub fn gather(target: &Target, item: Value) {
    for enqueue in item.instructions() {
        if Primitive::called_by(enqueue) == Some(Primitive::Enqueue) {
            let builder = Builder::before(enqueue);
            let load = |(offset, ty): (usize, Type)| {
                builder.load(ty, builder.offset(enqueue.operand(0), Value::u64(offset as u64)), 4)
            };
            let operands: Vec<_> = fields().map(load).collect();
            enqueue.replace_with(call(target.module, &builder, &operands));
        }
    }
    target.run(item, "sroa,instsimplify");
    for request in item.instructions().into_iter().filter_map(Request::of) {
        request.absorb_arguments(target);
    }
    target.run(item, "adce,sroa,instsimplify");
}

/// Undoes [`gather`], in scalar or vector code.
pub fn spill(module: &Module, function: Value) {
    for request in function.instructions().into_iter().filter_map(Request::of) {
        let ty = Type::i32().function(&[Type::ptr()]);
        request.spill(module.declare(Primitive::Enqueue.name(), ty));
    }
}

/// The offset and type of each number in a [`ChildRequest`].
fn fields() -> impl Iterator<Item = (usize, Type)> {
    let short_runs = [
        offset_of!(ChildRequest, range.local_size)..offset_of!(ChildRequest, queue),
        offset_of!(ChildRequest, kernel)..size_of::<ChildRequest>(),
    ];
    (0..size_of::<ChildRequest>()).step_by(4).filter_map(move |offset| {
        let is_short = short_runs.iter().any(|run| run.contains(&offset));
        (is_short || offset % 8 == 0).then(|| (offset, Type::int(if is_short { 32 } else { 64 })))
    })
}

/// Which operand holds the field at `offset`.
fn position(offset: usize) -> usize {
    fields().position(|(start, _)| start == offset).expect("a field starts there")
}

fn call(module: &Module, builder: &Builder, operands: &[Value]) -> Value {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
    let name = format!("{PREFIX}{}", operands.len() - fields().count());
    let function = module.declare(&name, Type::i32().function(&types));
    function.add_attribute(Place::Function, "nounwind");
    builder.call(function, operands)
}
