//! Placeholders: calls of undefined functions, which stand for values that one stage of the CPU
//! back end needs and a later one supplies.
//!
//! For instance, private arrays are given a copy for each SIMD lane before there are any lanes.
//! LLVM's passes treat a placeholder as a pure function, and the loops over work-items replace it
//! at the end.

use crate::ir::{Builder, Module, Place, Type, Value, space};

/// A call with no arguments and no effects, which stands for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    /// The work-item's position in its vector, as `i64`.
    Lane,
    /// How many lanes of this vector hold work-items, as `i32`.
    LiveLanes,
    /// The global id in dimension 0, where it is known to fit a non-negative `i32`.
    ShortGlobalId,
    /// The start of the group's local memory.
    LocalMemory,
    /// The start of this vector's scratch memory, which holds its private arrays.
    Frame,
    /// Whether [streamed stores](super::streaming) should bypass the cache.
    Streams,
    /// The address of the thread's [`Worker`](sluice_abi::cpu::Worker).
    Worker,
}

impl Placeholder {
    const ALL: [Self; 7] = [
        Self::Lane,
        Self::LiveLanes,
        Self::ShortGlobalId,
        Self::LocalMemory,
        Self::Frame,
        Self::Streams,
        Self::Worker,
    ];

    /// The placeholder that `instruction` calls.
    pub fn called_by(instruction: Value) -> Option<Self> {
        let name = instruction.called_function()?.name();
        Self::ALL.into_iter().find(|placeholder| placeholder.name() == name)
    }

    /// Emits a call of it.
    pub fn call(self, module: &Module, builder: &Builder) -> Value {
        let ty = match self {
            Self::Lane => Type::i64(),
            Self::LiveLanes | Self::ShortGlobalId => Type::i32(),
            Self::LocalMemory => Type::ptr_in(space::LOCAL),
            Self::Frame | Self::Worker => Type::ptr(),
            Self::Streams => Type::bool(),
        };
        let function = module.declare(self.name(), ty.function(&[]));
        for attribute in ["memory", "nounwind", "speculatable", "willreturn"] {
            function.add_attribute(Place::Function, attribute);
        }
        builder.call(function, &[])
    }

    fn name(self) -> &'static str {
        match self {
            Self::Lane => "sluice.lane",
            Self::LiveLanes => "sluice.live_lanes",
            Self::ShortGlobalId => "sluice.short_global_id",
            Self::LocalMemory => "sluice.local_memory",
            Self::Frame => "sluice.frame",
            Self::Streams => "sluice.streams",
            Self::Worker => "sluice.worker",
        }
    }
}
