//! The function that runs a work-group, or some *columns* of it, which are local ids in dimension
//! 0: its parameters, and how a work-item's ids and sizes are computed from those.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *placeholder* is the same for a
//! value that this back end supplies, such as the address of local memory. Those of either kind
//! that have no effect are *queries*, and are computed afresh wherever they are used.

use std::mem::offset_of;

use sluice_abi::cpu::Worker;
use sluice_abi::launch::{ARGUMENT_ALIGN, Launch, MEMORY_ALIGN};
use sluice_abi::program::Kernel;

use crate::Primitive;
use crate::cpu::build::minimum;
use crate::cpu::placeholder::Placeholder;
use crate::cpu::target::Target;
use crate::ir::{Builder, Linkage, Place, Type, Value, space};

/// The parameters of a group function. Numbers are `i64`.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The kernel's packed arguments.
    pub arguments: Value,
    /// The `Launch`, which has the range's sizes and offsets.
    pub launch: Value,
    /// The `Worker`, which is the state of the thread that runs the group.
    pub worker: Value,
    pub local_memory: Value,
    /// The thread's memory for private arrays, and for values that are live across a barrier.
    pub scratch: Value,
    /// The group's id.
    pub group: [Value; 3],
    /// The size of this group.
    pub size: [Value; 3],
    /// The first and the end of the local ids in dimension 0 to run. The range is not empty.
    pub columns: [Value; 2],
}

impl Call {
    /// The parameters in order.
    pub fn list(&self) -> Vec<Value> {
        let pointers = [self.arguments, self.launch, self.worker, self.local_memory, self.scratch];
        [&pointers[..], &self.group, &self.size, &self.columns].concat()
    }

    fn declare(target: &Target, kernel: &Kernel, name: &str) -> (Value, Self) {
        let pointer = Type::ptr();
        let pointers = [pointer, pointer, pointer, Type::ptr_in(space::LOCAL), pointer];
        let ty = Type::void().function(&[&pointers[..], &[Type::i64(); 8]].concat());
        let function = target.module.add_function(name, ty);
        function.set_linkage(Linkage::LLVMInternalLinkage);
        target.adopt(function);
        let unaliased = [(0, ARGUMENT_ALIGN), (1, 8), (3, MEMORY_ALIGN), (4, MEMORY_ALIGN)];
        for (index, align) in unaliased {
            function.add_attribute(Place::Parameter(index), "noalias");
            function.add_int_attribute(Place::Parameter(index), "align", align.into());
        }
        for (index, bytes) in [(0, kernel.argument_bytes.into()), (1, size_of::<Launch>() as u64)] {
            if bytes > 0 {
                function.add_int_attribute(Place::Parameter(index), "dereferenceable", bytes);
            }
        }
        let mut parameters = function.parameters().into_iter();
        let mut next = || parameters.next().expect("the type lists every parameter");
        let call = Self {
            arguments: next(),
            launch: next(),
            worker: next(),
            local_memory: next(),
            scratch: next(),
            group: std::array::from_fn(|_| next()),
            size: std::array::from_fn(|_| next()),
            columns: std::array::from_fn(|_| next()),
        };
        (function, call)
    }
}

/// The SIMD vector of work-items that is running.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The local id of its first lane, as `i64`.
    pub local_id: [Value; 3],
    /// Its scratch memory.
    pub frame: Value,
}

/// The group function being built.
#[derive(Debug)]
pub struct GroupFunction<'a> {
    pub function: Value,
    pub call: Call,
    pub width: u32,
    kernel: &'a Kernel,
}

impl<'a> GroupFunction<'a> {
    /// Declares the function, named for profilers and debuggers.
    pub fn new(target: &Target, kernel: &'a Kernel, width: u32) -> Self {
        let (function, mut call) =
            Call::declare(target, kernel, &format!("{}.x{width}", kernel.name));
        let is_whole = kernel.has_barriers || kernel.cpu.is_flat;
        if let Some(size) = kernel.fixed_group() {
            let [x, y, z] = kernel.cpu.loop_sizes(size);
            call.size[1..].copy_from_slice(&[y, z].map(|size| Value::u64(size.into())));
            if is_whole {
                call.columns[1] = Value::u64(x.into());
            }
        }
        if is_whole {
            call.columns[0] = Value::u64(0);
        }
        Self { function, call, width, kernel }
    }

    /// Whether `value` calls a placeholder or a pure primitive, which can be answered anywhere.
    pub fn is_query(value: Value) -> bool {
        Placeholder::called_by(value).is_some()
            || Primitive::called_by(value).is_some_and(Primitive::is_pure)
    }

    /// What a [query](Self::is_query) gives for the first lane at `position`.
    pub fn answer(&self, builder: &Builder, query: Value, position: Position) -> Value {
        let call = &self.call;
        let field = |primitive| launch_field(builder, self.kernel, call.launch, primitive);
        let global_id = |dim: usize| {
            let first = builder.mul(call.group[dim], field(Primitive::EnqueuedLocalSize(dim)));
            let first = builder.add(first, field(Primitive::GlobalOffset(dim)));
            builder.add(first, position.local_id[dim])
        };
        let number = match (Placeholder::called_by(query), Primitive::called_by(query)) {
            (Some(Placeholder::LocalMemory), _) => return call.local_memory,
            (Some(Placeholder::Frame), _) => return position.frame,
            (Some(Placeholder::Worker), _) => return call.worker,
            (Some(Placeholder::Streams), _) => {
                let flag = read(builder, Type::i8(), call.worker, offset_of!(Worker, streams));
                return builder.trunc(flag, Type::bool());
            }
            (Some(Placeholder::Lane), _) => Value::u64(0),
            (Some(Placeholder::LiveLanes), _) => {
                let left = builder.sub(call.columns[1], position.local_id[0]);
                minimum(builder, left, Value::u64(self.width.into()))
            }
            (Some(Placeholder::ShortGlobalId), _) => global_id(0),
            (_, Some(Primitive::GlobalId(dim))) => global_id(dim),
            (_, Some(Primitive::LocalId(dim))) => position.local_id[dim],
            (_, Some(Primitive::LocalSize(dim))) => call.size[dim],
            (_, Some(Primitive::GroupId(dim))) => call.group[dim],
            (_, primitive) => field(primitive.expect("a query calls a placeholder or a primitive")),
        };
        let answer = builder.trunc(number, query.ty());
        if answer != number {
            // Whatever is asked for as `i32` fits a non-negative one.
            answer.set_no_wrap();
        }
        answer
    }

    /// Calls the device's function for a primitive of device-side enqueue.
    pub fn call_device(&self, builder: &Builder, original: Value, arguments: &[Value]) -> Value {
        let primitive = Primitive::called_by(original).expect("it calls a primitive");
        let field = |offset| read(builder, Type::ptr(), self.call.worker, offset);
        let (table, offset, worker) = match primitive.service_offset() {
            Some(offset) => {
                (field(offset_of!(Worker, services)), offset, field(offset_of!(Worker, device)))
            }
            None => {
                let offset = primitive.nested_call_offset().expect("the primitive is nested");
                (field(offset_of!(Worker, calls)), offset, self.call.worker)
            }
        };
        let arguments = [&[worker], arguments].concat();
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let callee = read(builder, Type::ptr(), table, offset);
        builder.call_pointer(original.ty().function(&types), callee, &arguments)
    }
}

/// What a primitive that is the same for a whole launch gives, as `i64`.
pub fn launch_field(
    builder: &Builder,
    kernel: &Kernel,
    launch: Value,
    primitive: Primitive,
) -> Value {
    let (short, long) = (Type::i32(), Type::i64());
    let (ty, offset) = match primitive.interchanged(kernel.cpu.lane_dimension) {
        Primitive::GlobalOffset(_) if kernel.geometry.has_no_offset => return Value::u64(0),
        Primitive::GlobalSize(dim) | Primitive::GroupCount(dim)
            if kernel.geometry.sides[dim] == 1 =>
        {
            return Value::u64(1);
        }
        Primitive::EnqueuedLocalSize(dim) if let Some(size) = kernel.required_group => {
            return Value::u64(size[dim].into());
        }
        Primitive::GlobalOffset(dim) => (long, offset_of!(Launch, range.global_offset) + 8 * dim),
        Primitive::GlobalSize(dim) => (long, offset_of!(Launch, range.global_size) + 8 * dim),
        Primitive::EnqueuedLocalSize(dim) => {
            (short, offset_of!(Launch, range.local_size) + 4 * dim)
        }
        Primitive::WorkDim => (short, offset_of!(Launch, range.work_dim)),
        Primitive::GroupCount(dim) => (long, offset_of!(Launch, group_count) + 8 * dim),
        Primitive::DefaultQueue => (long, offset_of!(Launch, default_queue)),
        Primitive::PrintBuffer => (long, offset_of!(Launch, print_buffer)),
        other => unreachable!("{other:?} is not in the launch context"),
    };
    builder.zext(read(builder, ty, launch, offset), long)
}

fn read(builder: &Builder, ty: Type, start: Value, offset: usize) -> Value {
    builder.load_invariant(ty, builder.offset(start, Value::u64(offset as u64)), 4)
}
