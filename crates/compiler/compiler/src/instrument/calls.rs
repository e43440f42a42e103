//! Emits the calls through which code that is instrumented for `sluice check` reports to the
//! device.
//!
//! Each goes through a small thunk that takes the [`Context`] and then integers, and calls a
//! function pointer in the context. The context's address follows the kernel's arguments, so only
//! an *item function*, the code of a kernel's work-item, can load it. A call is therefore made with
//! a poison context, which [`bind`] replaces once the call has been inlined into one.
//!
//! A *site* is the number of a call's source location.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.

use std::mem::offset_of;

use sluice_abi::checks::{CheckCalls, Context, Mode};
use sluice_abi::cpu::Worker;
use sluice_abi::program::Kernel;

use super::tables::Tables;
use crate::Primitive;
use crate::ir::{Builder, Linkage, Module, Place, Type, Value};
use crate::lowered::INDIVISIBLE;
use crate::reports;

const PREFIX: &str = "sluice.check.";
/// LLVM's numbers for `memory(none)` and `memory(inaccessiblemem: readwrite)`.
const NO_MEMORY: u64 = 0;
const OWN_MEMORY: u64 = 0b1100;
/// The same for `memory(argmem: read)`.
const READS_ARGUMENTS: u64 = 0b01;

/// One of [`CheckCalls`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// An access is out of bounds.
    Fault,
    /// Looks up the object that holds an address.
    Find,
    /// Tells the race detector of an access.
    Touch,
    /// An atomic is about to write with release semantics.
    Release,
    /// An atomic has read a value, which counts as an acquire.
    Acquire,
    /// A suspended work-item has asked whether its event has ended.
    Awaited,
    /// Gives the bounds of a pointer that is passed to a child kernel.
    Pass,
    /// A child kernel's local size exceeds its global size.
    SuspectRange,
    /// `enqueue_kernel` has failed unnoticed.
    Refused,
    /// Work-items access memory that others may access too.
    Share,
    /// Work-items reach a barrier.
    Arrive,
    /// A value from uninitialised local memory is used.
    UseUninitialised,
    /// A loop has gone on for long.
    Spin,
}

impl Call {
    /// Pointers and narrow integers among `arguments` are passed as `i64`. A site that is poison
    /// is filled in by [`bind`].
    pub fn make(self, module: &Module, builder: &Builder, arguments: &[Value]) -> Value {
        let widen = |&argument: &Value| match argument.ty().is_pointer() {
            true => builder.ptrtoint(argument, Type::i64()),
            false => builder.zext(argument, Type::i64()),
        };
        self.emit(module, builder, &arguments.iter().map(widen).collect::<Vec<_>>())
    }

    /// Makes a [`LanesCall`](sluice_abi::checks::LanesCall) for one work-item. The vectoriser
    /// turns it into one for all its lanes. `operand` is an `i64`, and the others are `i32`.
    pub fn make_for_lanes(
        self,
        module: &Module,
        builder: &Builder,
        [number, operand, digest]: [Value; 3],
    ) -> Value {
        let (lanes, item) = (Value::u32(1), Primitive::local_linear_id(module, builder));
        let (stride, digests) = (Value::u64(0), Type::ptr().zero());
        self.emit(module, builder, &[number, lanes, item, operand, stride, digest, digests])
    }

    fn emit(self, module: &Module, builder: &Builder, arguments: &[Value]) -> Value {
        let arguments = [&[Type::ptr().poison()], arguments].concat();
        let name = format!("{PREFIX}{self:?}");
        let function = module.function(&name);
        builder.call(function.unwrap_or_else(|| self.define(module, &name, &arguments)), &arguments)
    }

    /// Defines the thunk for this call.
    fn define(self, module: &Module, name: &str, arguments: &[Value]) -> Value {
        // Atomics must stay on their side of a release or an acquire. A barrier changes the
        // context.
        let (offset, memory) = match self {
            Self::Fault => (offset_of!(CheckCalls, fault), Some(OWN_MEMORY)),
            Self::Find => (offset_of!(CheckCalls, find), Some(NO_MEMORY)),
            Self::Touch => (offset_of!(CheckCalls, touch), Some(OWN_MEMORY)),
            Self::Release => (offset_of!(CheckCalls, release), None),
            Self::Acquire => (offset_of!(CheckCalls, acquire), None),
            Self::Awaited => (offset_of!(CheckCalls, awaited), None),
            Self::Pass => (offset_of!(CheckCalls, pass), Some(OWN_MEMORY)),
            Self::SuspectRange => (offset_of!(CheckCalls, suspect_range), Some(OWN_MEMORY)),
            Self::Refused => (offset_of!(CheckCalls, refused), Some(OWN_MEMORY)),
            Self::Share => (offset_of!(CheckCalls, share), Some(OWN_MEMORY | READS_ARGUMENTS)),
            Self::Arrive => (offset_of!(CheckCalls, arrive), None),
            Self::UseUninitialised => (offset_of!(CheckCalls, use_uninitialised), Some(OWN_MEMORY)),
            Self::Spin => (offset_of!(CheckCalls, spin), Some(OWN_MEMORY)),
        };
        let takes_lanes = matches!(self, Self::Share | Self::Arrive);
        let result = match self {
            Self::Find => Type::ptr(),
            _ if takes_lanes => Type::i32(),
            _ => Type::void(),
        };
        let (function, builder) = start_thunk(module, name, result, arguments);
        if let Some(memory) = memory {
            function.add_int_attribute(Place::Function, "memory", memory);
            function.add_attribute(Place::Function, "willreturn");
        }
        if takes_lanes {
            let subject = if self == Self::Arrive { reports::ARRIVAL } else { reports::ACCESS };
            function.add_string_attribute(reports::ATTRIBUTE, subject);
        }
        if matches!(self, Self::Fault | Self::Refused | Self::UseUninitialised | Self::Spin) {
            function.add_attribute(Place::Function, "cold");
        }
        forward(&builder, [offset_of!(Context, calls), offset], result, &function.parameters());
        function
    }
}

/// Replaces a call of a primitive for device-side enqueue with a thunk that first stores `caller`
/// in the context: the site, the work-item and its count of barriers. The store and the primitive
/// must be in one call, since vector code makes a call for all lanes before it goes on to the next
/// instruction.
pub fn replace_nested(module: &Module, call: Value, primitive: Primitive, caller: [Value; 3]) {
    let arguments = [&[Type::ptr().poison()], &caller[..], &call.arguments()].concat();
    let name = format!("{PREFIX}{primitive:?}");
    let function = module.function(&name).unwrap_or_else(|| {
        let (function, builder) = start_thunk(module, &name, call.ty(), &arguments);
        let mut parameters = function.parameters();
        let context = parameters[0];
        for (index, part) in parameters.drain(1..=caller.len()).enumerate() {
            let offset = offset_of!(Context, caller) + 8 * index;
            builder.store(part, builder.offset(context, Value::u64(offset as u64)), 8);
        }
        let offset = primitive.nested_call_offset().expect("the primitive is nested");
        forward(&builder, [offset_of!(Worker, calls), offset], call.ty(), &parameters);
        function
    });
    call.replace_with(Builder::before(call).call(function, &arguments));
}

/// Loads the address of the [`Context`], before all the code of `item`.
pub fn context(item: Value, kernel: &Kernel) -> Value {
    let builder = at_entry(item);
    let address = builder.offset(item.parameters()[0], Value::u64(kernel.argument_bytes.into()));
    builder.load_invariant(Type::ptr(), address, 8)
}

/// Gives each call in `item` its context, and its site if it has none yet.
pub fn bind(item: Value, kernel: &Kernel, tables: &mut Tables) {
    let context = context(item, kernel);
    for call in item.instructions() {
        if call.called_function().is_some_and(is_check) {
            call.set_operand(0, context);
            if call.operand(1).is_undefined() {
                call.set_operand(1, tables.site(call, Mode::default()));
            }
        }
    }
}

/// Whether `function` is one of those that call the device.
pub fn is_check(function: Value) -> bool {
    function.name().starts_with(PREFIX)
}

/// A builder before all the code of `function`.
pub fn at_entry(function: Value) -> Builder {
    Builder::before(function.entry_block().first().expect("a block is never empty"))
}

/// Adds a thunk with no body yet, whose parameters have the types of `arguments`.
fn start_thunk(module: &Module, name: &str, result: Type, arguments: &[Value]) -> (Value, Builder) {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let function = module.add_function(name, result.function(&types));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    for attribute in ["noinline", "nounwind"] {
        function.add_attribute(Place::Function, attribute);
    }
    function.add_string_attribute(INDIVISIBLE, "");
    (function, Builder::at_end(function.append_block("")))
}

/// Ends a thunk with an indirect call. `path` is the offset of a table's address in the context,
/// its first argument, and then of the callee in that table.
fn forward(builder: &Builder, path: [usize; 2], result: Type, arguments: &[Value]) {
    let callee = path.into_iter().fold(arguments[0], |from, offset| {
        builder.load(Type::ptr(), builder.offset(from, Value::u64(offset as u64)), 8)
    });
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let call = builder.call_pointer(result.function(&types), callee, arguments);
    if result == Type::void() {
        builder.ret_void();
    } else {
        builder.ret(call);
    }
}
