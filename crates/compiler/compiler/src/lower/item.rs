//! Makes the *item function* of each kernel and enqueued block: `void @name(ptr %arguments)`, which
//! runs one work-item.
//!
//! Its parameter points to the *argument block*, which holds all the arguments as one run of bytes.
//! It unpacks those, and calls the function that Clang made. So every kernel has the same
//! signature.

use sluice_abi::launch::ARGUMENT_ALIGN;
use sluice_abi::program::{ArgumentKind, Kernel};

use super::captures::Captures;
use super::describe;
use crate::ir::{Builder, CallConvention, Module, Opcode, Place, Type, Value, space};
use crate::{LoweredKernel, Primitive, Result, portable};

/// An item function is named by this and its kernel's name.
pub const PREFIX: &str = "sluice_item_";

/// The item function of the kernel `function`.
pub fn of_kernel(module: &Module, function: Value) -> Result<LoweredKernel> {
    let kernel = describe::kernel(function, module.layout())?;
    let item = Item::start(module, &kernel);
    let mut values = Vec::new();
    for (index, (argument, parameter)) in
        kernel.arguments.iter().zip(function.parameters()).enumerate()
    {
        let place = Place::Parameter(index);
        values.push(if let Some(ty) = function.type_attribute(place, "byval") {
            let align = function.int_attribute(place, "align").unwrap_or(1) as u32;
            let copy = item.builder.alloca(ty, align.max(ARGUMENT_ALIGN));
            item.copy(copy, argument.offset, argument.size);
            copy
        } else if argument.kind == ArgumentKind::Local {
            item.local_pointer(argument.offset)
        } else {
            item.load(parameter.ty(), argument.offset)
        });
    }
    Ok(item.finish(function, &values, kernel))
}

/// The item function of the kernel `function` that Clang made from a block. That takes the block's
/// *literal*, the struct with its captures, then the `local` pointers.
pub fn of_block(
    module: &Module,
    function: Value,
    captures: Captures,
    index: usize,
    parent: Value,
) -> LoweredKernel {
    let local_count = function.parameters().len() as u32 - 1;
    let name = function.name().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let kernel = Kernel {
        name: format!("{name}_{index}"),
        is_block: true,
        argument_bytes: captures.local_slot(local_count).next_multiple_of(ARGUMENT_ALIGN),
        uniform_groups: portable::has_uniform_groups(parent),
        ..Kernel::default()
    };
    let item = Item::start(module, &kernel);
    let literal = item.builder.alloca(captures.literal, captures.align);
    item.copy(captures.start(&item.builder, literal), 0, captures.bytes);
    let locals = (0..local_count).map(|local| item.local_pointer(captures.local_slot(local)));
    let values: Vec<_> = std::iter::once(literal).chain(locals).collect();
    item.finish(function, &values, kernel)
}

/// An item function that only passes its argument block to `callee`.
pub fn calling(module: &Module, callee: Value, kernel: Kernel) -> LoweredKernel {
    let item = Item::start(module, &kernel);
    let arguments = item.function.parameters();
    item.finish(callee, &arguments, kernel)
}

/// Marks the loads through `pointer`, which points into an argument block.
pub fn mark_loads_invariant(pointer: Value) {
    for user in pointer.users() {
        if user.is(Opcode::LLVMGetElementPtr) {
            mark_loads_invariant(user);
        } else if user.is(Opcode::LLVMLoad) {
            user.set_invariant();
        }
    }
}

/// An item function that is being built.
struct Item<'a> {
    module: &'a Module,
    function: Value,
    builder: Builder,
}

impl<'a> Item<'a> {
    fn start(module: &'a Module, kernel: &Kernel) -> Self {
        let ty = Type::void().function(&[Type::ptr()]);
        let function = module.add_function(&format!("{PREFIX}{}", kernel.name), ty);
        function.add_attribute(Place::Function, "nounwind");
        function.add_attribute(Place::Function, "convergent");
        let block = Place::Parameter(0);
        function.add_attribute(block, "noalias");
        function.add_attribute(block, "readonly");
        function.add_int_attribute(block, "align", ARGUMENT_ALIGN.into());
        if kernel.argument_bytes > 0 {
            function.add_int_attribute(block, "dereferenceable", kernel.argument_bytes.into());
        }
        function.parameters()[0].set_name("arguments");
        Self { module, function, builder: Builder::at_end(function.append_block("entry")) }
    }

    fn address(&self, offset: u32) -> Value {
        self.builder.offset(self.function.parameters()[0], Value::u64(offset.into()))
    }

    fn load(&self, ty: Type, offset: u32) -> Value {
        let align = self.module.layout().align(ty).min(ARGUMENT_ALIGN);
        self.builder.load_invariant(ty, self.address(offset), align)
    }

    fn copy(&self, to: Value, offset: u32, bytes: u32) {
        self.builder.memcpy(to, self.address(offset), Value::u64(bytes.into()), ARGUMENT_ALIGN);
    }

    /// The pointer for a `local` argument. The argument block holds its offset in the group's area
    /// for such arguments.
    fn local_pointer(&self, offset: u32) -> Value {
        let ty = Type::ptr_in(space::LOCAL).function(&[]);
        let area = Primitive::LocalArguments.declare_pure(self.module, ty);
        let place = self.builder.zext(self.load(Type::i32(), offset), Type::i64());
        self.builder.offset(self.builder.call(area, &[]), place)
    }

    fn finish(self, callee: Value, values: &[Value], kernel: Kernel) -> LoweredKernel {
        callee.set_convention(CallConvention::LLVMCCallConv);
        self.builder.call(callee, values);
        self.builder.ret_void();
        LoweredKernel { item: self.function, kernel }
    }
}
