//! The PTX entry points that the host launches.
//!
//! An entry inlines a kernel's *item function*, the IR of one work-item. It then lowers the
//! *primitives*, which are placeholder calls for ids, sizes and barriers, to special registers and
//! loads from the launch parameter. A kernel that calls `enqueue_kernel` is a *parent*, and its
//! entry also calls the device's runtime for child kernels.
//!
//! That runtime keeps pending children in a *store* in device memory. Through the `group_sync`
//! variable, a group learns at a barrier that the launch has failed. A *nested* primitive is one
//! for device-side enqueue.

use std::collections::HashMap;
use std::mem::offset_of;
use std::ops::Range;

use sluice_abi::gpu::{GPU_ITEM_BYTES, GpuLaunch};
use sluice_abi::grid::MAX_PLAIN_SIZE;
use sluice_abi::launch::ARGUMENT_ALIGN;
use sluice_abi::program::Kernel;

use super::nested::{self, call_runtime};
use super::shared_memory;
use crate::ir::{Builder, CallConvention, IntPredicate, Module, Place, Type, Value};
use crate::widths::WARP;
use crate::{LoweredKernel, Primitive};

/// Adds an entry with no body yet.
pub fn add(module: &Module, name: &str, parameters: &[Type]) -> Value {
    let entry = module.add_function(name, Type::void().function(parameters));
    entry.set_convention(CallConvention::LLVMPTXKernelCallConv);
    entry.add_attribute(Place::Function, "convergent");
    entry.add_attribute(Place::Function, "nounwind");
    entry
}

/// Adds an entry of `kernel` with no body yet.
fn add_for(module: &Module, kernel: &Kernel) -> Value {
    let entry = add(module, &kernel.symbol(), &[Type::ptr(); 2]);
    let sizes = [size_of::<GpuLaunch>() as u64, kernel.argument_bytes.max(8).into()];
    for (index, size) in sizes.into_iter().enumerate() {
        let place = Place::Parameter(index);
        entry.add_type_attribute(place, "byval", Type::i8().array(size));
        entry.add_int_attribute(place, "align", ARGUMENT_ALIGN.into());
    }
    // With this launch bound, the assembler leaves a whole group enough registers.
    let bound = match kernel.required_group {
        _ if kernel.gpu.has_warp_per_item => WARP.to_string(),
        Some([x, y, z]) => format!("{x},{y},{z}"),
        None => kernel.geometry.grid.most_group_items().to_string(),
    };
    entry.add_string_attribute("nvvm.maxntid", &bound);
    entry
}

/// Makes the entry of a kernel, in which each thread runs `item`.
pub fn of_kernel(module: &Module, LoweredKernel { item, kernel }: &LoweredKernel) -> Value {
    let entry = add_for(module, kernel);
    let [launch, arguments] = entry.parameters()[..] else { unreachable!() };
    let builder = Builder::at_end(entry.append_block("entry"));
    let grid = Grid { module, kernel, launch, is_plain: kernel.geometry.grid.is_plain };

    if kernel.suspends {
        // Only the dispatcher runs such a kernel.
        builder.ret_void();
    } else if kernel.enqueues {
        let state = builder.alloca(Type::i8().array(GPU_ITEM_BYTES.into()), 8);
        let store = grid.field(&builder, Type::i64(), offset_of!(GpuLaunch, child_store), 0);
        let group_sync = shared_memory::add_group_sync(module);
        let begin = [state, store, Value::u32(kernel.has_barriers.into()), group_sync];
        call_runtime(module, &builder, "begin_parent", Type::void(), &begin);
        builder.call(parent_body(*item, &grid), &[launch, arguments, state]);
        call_runtime(module, &builder, "end_parent", Type::void(), &[state]);
        builder.ret_void();
    } else {
        grid.run(&builder, *item, arguments);
    }
    entry
}

/// The code of a work-item that enqueues, given the entry's parameters and the runtime's state.
fn parent_body(item: Value, grid: &Grid) -> Value {
    let module = grid.module;
    let body = nested::add_body(module, item, 3);
    let [launch, arguments, state] = body.parameters()[..] else { unreachable!() };
    nested::fill_body(body, item, |_| arguments);
    nested::guard_warp_waits(module, body, "parent_await_lanes", state);
    for (call, primitive) in Primitive::calls_in(body) {
        if primitive.calls_runtime() {
            nested::pass_to_runtime(module, call, primitive, state);
        } else if primitive == Primitive::Barrier {
            call_runtime(module, &Builder::before(call), "parent_barrier", call.ty(), &[state]);
            call.erase();
        }
    }
    Grid { launch, ..*grid }.replace_primitives(body);
    body
}

/// Computes a work-item's ids and sizes from special registers and the launch parameter.
struct Grid<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    launch: Value,
    /// Whether the launch is one grid of full groups, with no offset and with ids that fit in 32
    /// bits.
    is_plain: bool,
}

impl Grid<'_> {
    /// Ends an entry with the code of `item`.
    fn run(&self, builder: &Builder, item: Value, arguments: Value) {
        let (entry, call) = (builder.block().function(), builder.call(item, &[arguments]));
        builder.ret_void();
        call.inline();
        self.replace_primitives(entry);
    }

    fn replace_primitives(&self, function: Value) {
        let mut answers = HashMap::new();
        for (call, primitive) in Primitive::calls_in(function) {
            call.replace_with(if primitive.is_pure() {
                let start = function.entry_block().first().expect("the block is finished");
                let ask = || self.primitive(&Builder::before(start), primitive);
                *answers.entry(primitive).or_insert_with(ask)
            } else {
                self.primitive(&Builder::before(call), primitive)
            });
        }
    }

    fn primitive(&self, builder: &Builder, primitive: Primitive) -> Value {
        use Primitive::*;
        let register = |name: &str, dim: usize| {
            let axis = ["x", "y", "z"][dim];
            builder.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}.{axis}"), &[], &[])
        };
        let widen = |value| builder.zext(value, Type::i64());
        let wide = |primitive| widen(self.primitive(builder, primitive));
        let int = |offset, dim| self.field(builder, Type::i32(), offset, dim);
        let long = |offset, dim| self.field(builder, Type::i64(), offset, dim);
        let is_uniform = self.is_plain || self.kernel.uniform_groups;
        let size = |offset, dim| match self.is_plain {
            true => within(builder, int(offset, 2 * dim), 1..MAX_PLAIN_SIZE + 1),
            false => long(offset, dim),
        };
        match primitive {
            LocalId(dim) => register("tid", dim),
            LocalSize(dim) if is_uniform => self.primitive(builder, EnqueuedLocalSize(dim)),
            LocalSize(dim) => register("ntid", dim),
            EnqueuedLocalSize(dim) => match self.kernel.required_group {
                Some(group) => Value::u32(group[dim]),
                None if is_uniform => register("ntid", dim),
                None => int(offset_of!(GpuLaunch, launch.range.local_size), dim),
            },
            GlobalOffset(_) if self.is_plain => Value::u64(0),
            GroupId(dim) if self.is_plain => widen(register("ctaid", dim)),
            GlobalId(dim) if self.is_plain => {
                let items = self.primitive(builder, LocalSize(dim));
                let start = builder.mul(register("ctaid", dim), items);
                within(builder, builder.add(start, register("tid", dim)), 0..MAX_PLAIN_SIZE)
            }
            GroupId(dim) => {
                let first = long(offset_of!(GpuLaunch, first_group), dim);
                builder.add(first, widen(register("ctaid", dim)))
            }
            GlobalId(dim) => {
                let start = builder.mul(wide(GroupId(dim)), wide(EnqueuedLocalSize(dim)));
                builder.add(builder.add(start, wide(GlobalOffset(dim))), wide(LocalId(dim)))
            }
            GroupCount(dim) => size(offset_of!(GpuLaunch, launch.group_count), dim),
            GlobalSize(dim) => size(offset_of!(GpuLaunch, launch.range.global_size), dim),
            GlobalOffset(dim) => long(offset_of!(GpuLaunch, launch.range.global_offset), dim),
            WorkDim => int(offset_of!(GpuLaunch, launch.range.work_dim), 0),
            DefaultQueue => long(offset_of!(GpuLaunch, launch.default_queue), 0),
            PrintBuffer => long(offset_of!(GpuLaunch, launch.print_buffer), 0),
            LocalArguments => shared_memory::dynamic_shared(self.module),
            Barrier => {
                builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", &[], &[Value::u32(0)])
            }
            _ => unreachable!("{primitive:?} was replaced earlier"),
        }
    }

    /// Element `index` of the field at `offset` in the launch parameter.
    fn field(&self, builder: &Builder, ty: Type, offset: usize, index: usize) -> Value {
        let bytes = ty.bits() / 8;
        let offset = offset as u64 + index as u64 * u64::from(bytes);
        builder.load_invariant(ty, builder.offset(self.launch, Value::u64(offset)), bytes)
    }
}

/// Widens a 32-bit `value`, and tells the optimiser its range.
pub fn within(builder: &Builder, value: Value, range: Range<u32>) -> Value {
    let above = builder.sub(value, Value::u32(range.start));
    let holds = builder.icmp(IntPredicate::LLVMIntULT, above, Value::u32(range.end - range.start));
    builder.intrinsic("llvm.assume", &[], &[holds]);
    builder.zext(value, Type::i64())
}
