//! *Primitives*: Sluice's own intrinsics. They are undefined functions that the library of built-in
//! functions calls, and that each back end replaces with code for its target.
//!
//! A *lane* is a work-item's position in its sub-group. A *child* is a kernel that another launches
//! with `enqueue_kernel`, and the primitives for device-side enqueue are called *nested*.
//!
//! `primitives.h` in `sluice-builtins` gives their signatures.

use std::mem::offset_of;

use sluice_abi::cpu::{NestedCalls, Services};

use crate::ir::{Builder, Module, Place, Type, Value};

macro_rules! primitives {
    (
        each_dimension { $($(#[$dim_doc:meta])* $dim_variant:ident = $dim_name:literal,)* }
        $($(#[$doc:meta])* $variant:ident = $name:literal,)*
    ) => {
        /// One primitive. A field is a dimension: 0, 1 or 2.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Primitive {
            $($(#[$dim_doc])* $dim_variant(usize),)*
            $($(#[$doc])* $variant,)*
        }

        impl Primitive {
            /// Every primitive.
            pub const ALL: &[Self] = &[
                $(Self::$dim_variant(0), Self::$dim_variant(1), Self::$dim_variant(2),)*
                $(Self::$variant,)*
            ];

            /// The name of its function.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$dim_variant(dim) => [
                        concat!("__sluice_", $dim_name, "_0"),
                        concat!("__sluice_", $dim_name, "_1"),
                        concat!("__sluice_", $dim_name, "_2"),
                    ][dim],)*
                    $(Self::$variant => concat!("__sluice_", $name),)*
                }
            }
        }
    };
}

primitives! {
    each_dimension {
        /// `get_local_id`, as `i32`.
        LocalId = "local_id",
        /// The size of this group, as `i32`.
        LocalSize = "local_size",
        /// The size of a full group, as `i32`.
        EnqueuedLocalSize = "enqueued_local_size",
        /// `get_group_id`.
        GroupId = "group_id",
        /// `get_num_groups`.
        GroupCount = "group_count",
        /// `get_global_size`.
        GlobalSize = "global_size",
        /// `get_global_offset`.
        GlobalOffset = "global_offset",
        /// `get_global_id`.
        GlobalId = "global_id",
    }
    /// `get_work_dim`.
    WorkDim = "work_dim",
    /// The start of the local memory that holds the kernel's `local` pointer arguments.
    LocalArguments = "local_arguments",
    /// `get_default_queue`, as `i64`.
    DefaultQueue = "default_queue",
    /// The address of the buffer for `printf`, as `i64`.
    PrintBuffer = "print_buffer",
    /// The most work-items in a child's group.
    ChildGroupLimit = "child_group_limit",
    /// The most bytes for a child's `local` parameters.
    ChildLocalLimit = "child_local_limit",
    /// The preferred multiple of a group's size.
    GroupMultiple = "group_multiple",
    /// Waits for the group, and orders all memory for it.
    Barrier = "barrier",
    /// The size of a full sub-group.
    SubGroupWidth = "sub_group_width",
    /// The size of a full sub-group in the enqueued block with a given index.
    BlockWidth = "block_width",
    /// `get_sub_group_id`.
    SubGroupId = "sub_group_id",
    /// `get_sub_group_local_id`.
    Lane = "lane",
    /// The mask of the lanes that execute this call together.
    ActiveLanes = "active_lanes",
    /// The mask of the lanes, among those given, in which a value is not 0.
    Ballot = "ballot",
    /// Another lane's `i32`.
    Shuffle = "shuffle",
    /// Waits for some lanes, and orders all memory for them.
    SubGroupBarrier = "sub_group_barrier",
    /// The address of the local memory that the work-group functions use. Lowering replaces it, so
    /// no back end sees it.
    GroupSlots = "group_slots",
    /// Enqueues a child, given a [`ChildRequest`](sluice_abi::nested::ChildRequest) that holds the
    /// arguments of `enqueue_kernel`.
    Enqueue = "enqueue",
    /// `enqueue_marker`.
    Marker = "marker",
    /// `create_user_event`.
    CreateUserEvent = "create_user_event",
    /// `set_user_event_status`.
    SetUserEventStatus = "set_user_event_status",
    /// `retain_event`.
    RetainEvent = "retain_event",
    /// `release_event`.
    ReleaseEvent = "release_event",
    /// `is_valid_event`.
    IsValidEvent = "is_valid_event",
    /// `capture_event_profiling_info`.
    CaptureProfiling = "capture_profiling",
    /// How many children are pending.
    ChildrenPending = "children_pending",
    /// How many more children with no captures would fit in the memory allowed for pending ones.
    ChildrenRoom = "children_room",
    /// Notes the code of an `enqueue_kernel` that failed, and whose result is ignored.
    IgnoredRefusal = "ignored_refusal",
    /// Has the device keep a copy of some memory.
    Stash = "stash",
    /// Takes such a copy back.
    Unstash = "unstash",
    /// Whether an event has ended, and how.
    EventStatus = "event_status",
    /// Whether an event that this kernel waited for has failed.
    WaitStatus = "wait_status",
    /// The size of the area that [`LocalArguments`](Self::LocalArguments) starts.
    LocalArgumentBytes = "local_argument_bytes",
    /// Gives back the result of an `enqueue_kernel`. Lowering replaces this and the next two.
    Outcome = "outcome",
    /// Suspends the work-item until an event has ended, or with no event yields.
    Suspend = "suspend",
    /// The event that waits for the work-item's children, which then starts another.
    TakeJoin = "take_join",
    /// Whether a generic pointer is to local memory.
    IsLocal = "is_local",
    /// Whether a generic pointer is to private memory.
    IsPrivate = "is_private",
    /// Whether one `i64` is below another, unsigned, in all the work-items that share a SIMD vector
    /// with the caller. It may answer false even when that holds. Only the bounds checks that the
    /// tool `sluice check` adds to kernels call it.
    AllBelow = "all_below",
}

impl Primitive {
    /// The primitive that `function` declares.
    pub fn of_function(function: Value) -> Option<Self> {
        let name = function.name();
        Self::ALL.iter().copied().find(|primitive| primitive.name() == name)
    }

    /// The primitive that `instruction` calls.
    pub fn called_by(instruction: Value) -> Option<Self> {
        instruction.called_function().and_then(Self::of_function)
    }

    /// Each call of a primitive in `function`.
    pub fn calls_in(function: Value) -> Vec<(Value, Self)> {
        let instructions = function.instructions().into_iter();
        instructions.filter_map(|call| Some((call, Self::called_by(call)?))).collect()
    }

    /// Whether `function` calls a primitive that `wanted` accepts.
    pub fn any_in(function: Value, wanted: impl Fn(Self) -> bool) -> bool {
        function.instructions().into_iter().filter_map(Self::called_by).any(wanted)
    }

    /// One more than the highest dimension in which `function` asks for an id, or 0 if it asks for
    /// none.
    pub fn dimensions_in(function: Value) -> u32 {
        let ids = |dim| [Self::GlobalId(dim), Self::LocalId(dim), Self::GroupId(dim)];
        let asks = |&dim: &usize| Self::any_in(function, |it| ids(dim).contains(&it));
        (0..3).rfind(asks).map_or(0, |dim| dim as u32 + 1)
    }

    /// Whether it needs the device's support for nested kernels.
    pub fn is_nested(self) -> bool {
        self.nested_call_offset().is_some()
    }

    /// The offset of a nested primitive's function in [`NestedCalls`], the table of function
    /// pointers through which compiled code calls the CPU device.
    pub fn nested_call_offset(self) -> Option<usize> {
        Some(match self {
            Self::Enqueue => offset_of!(NestedCalls, enqueue),
            Self::Marker => offset_of!(NestedCalls, marker),
            Self::CreateUserEvent => offset_of!(NestedCalls, create_user_event),
            Self::SetUserEventStatus => offset_of!(NestedCalls, set_user_event_status),
            Self::RetainEvent => offset_of!(NestedCalls, retain_event),
            Self::ReleaseEvent => offset_of!(NestedCalls, release_event),
            Self::IsValidEvent => offset_of!(NestedCalls, is_valid_event),
            Self::CaptureProfiling => offset_of!(NestedCalls, capture_profiling),
            Self::ChildrenPending => offset_of!(NestedCalls, children_pending),
            Self::ChildrenRoom => offset_of!(NestedCalls, children_room),
            _ => return None,
        })
    }

    /// The offset of its function in the CPU device's [`Services`], if it is one of those.
    pub fn service_offset(self) -> Option<usize> {
        Some(match self {
            Self::IgnoredRefusal => offset_of!(Services, ignored_refusal),
            Self::Stash => offset_of!(Services, stash),
            Self::Unstash => offset_of!(Services, unstash),
            Self::EventStatus => offset_of!(Services, event_status),
            Self::WaitStatus => offset_of!(Services, wait_status),
            Self::LocalArgumentBytes => offset_of!(Services, local_argument_bytes),
            _ => return None,
        })
    }

    /// Whether it becomes a call of the device's runtime for nested kernels.
    pub fn calls_runtime(self) -> bool {
        self.is_nested() || self.service_offset().is_some()
    }

    /// Whether the lanes of a sub-group call it together.
    pub fn is_exchange(self) -> bool {
        matches!(self, Self::ActiveLanes | Self::Ballot | Self::Shuffle | Self::SubGroupBarrier)
    }

    /// Whether it depends on how work-items are divided into sub-groups.
    pub fn needs_sub_group(self) -> bool {
        self.is_exchange() || self == Self::Lane || self == Self::SubGroupId
    }

    /// Whether other work-items may change memory during it.
    pub fn is_barrier(self) -> bool {
        matches!(self, Self::Barrier | Self::SubGroupBarrier)
    }

    /// Whether it has no effect, and gives one work-item the same answer every time.
    pub fn is_pure(self) -> bool {
        use Primitive::*;
        !self.calls_runtime()
            && !self.is_exchange()
            && !matches!(self, Barrier | AllBelow | Outcome | Suspend | TakeJoin)
    }

    /// The primitive that gives the same value once dimensions 0 and `with` are interchanged.
    pub fn interchanged(self, with: usize) -> Self {
        use Primitive::*;
        let other = |dim| {
            if dim == 0 {
                with
            } else if dim == with {
                0
            } else {
                dim
            }
        };
        match self {
            LocalId(dim) => LocalId(other(dim)),
            LocalSize(dim) => LocalSize(other(dim)),
            EnqueuedLocalSize(dim) => EnqueuedLocalSize(other(dim)),
            GroupId(dim) => GroupId(other(dim)),
            GroupCount(dim) => GroupCount(other(dim)),
            GlobalSize(dim) => GlobalSize(other(dim)),
            GlobalOffset(dim) => GlobalOffset(other(dim)),
            GlobalId(dim) => GlobalId(other(dim)),
            _ => self,
        }
    }

    /// Emits a call of a primitive that has a dimension, which returns an id or a size.
    pub fn ask(self, module: &Module, builder: &Builder) -> Value {
        let ty = match self {
            Self::LocalId(_) | Self::LocalSize(_) | Self::EnqueuedLocalSize(_) => Type::i32(),
            _ => Type::i64(),
        };
        builder.call(self.declare_pure(module, ty.function(&[])), &[])
    }

    /// Declares its function with type `ty`, as one that accesses no memory and always returns.
    pub fn declare_pure(self, module: &Module, ty: Type) -> Value {
        let function = module.declare(self.name(), ty);
        // With no value, `memory` means `memory(none)`.
        for attribute in ["memory", "nounwind", "willreturn"] {
            function.add_attribute(Place::Function, attribute);
        }
        function
    }

    /// Computes `get_local_linear_id`, as `i32`.
    pub fn local_linear_id(module: &Module, builder: &Builder) -> Value {
        let ask = |primitive: Self| primitive.ask(module, builder);
        [1, 0].into_iter().fold(ask(Self::LocalId(2)), |outer, dim| {
            builder.add(builder.mul(outer, ask(Self::LocalSize(dim))), ask(Self::LocalId(dim)))
        })
    }
}
