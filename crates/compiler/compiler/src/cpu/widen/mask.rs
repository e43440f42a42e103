//! Operations on the execution mask, which says which lanes are active. Part of the widener, which
//! emits SIMD code with one work-item in each lane.

use super::Widener;
use crate::cpu::build::{both, equal};
use crate::ir::{IntPredicate, Type, Value};

impl Widener<'_> {
    pub(super) fn mask_type(&self) -> Type {
        Type::bool().vector(self.width)
    }

    /// The active lanes.
    pub(super) fn active(&self) -> Value {
        self.mask.unwrap_or_else(|| self.mask_type().all_ones())
    }

    /// The active lanes in which `condition` holds. Idle lanes of it may be poison.
    pub(super) fn active_where(&self, condition: Value) -> Value {
        self.mask.map_or(condition, |mask| both(&self.builder, mask, condition))
    }

    /// A mask as an integer, with the first lane lowest.
    pub(super) fn bits(&self, mask: Value) -> Value {
        self.builder.bitcast(mask, Type::int(self.width))
    }

    /// The first lane in some [`bits`](Self::bits) that are not all clear.
    pub(super) fn lowest(&self, bits: Value) -> Value {
        self.builder.intrinsic("llvm.cttz", &[bits.ty()], &[bits, Value::bool(true)])
    }

    pub(super) fn any(&self, mask: Value) -> Value {
        let bits = self.bits(mask);
        self.builder.icmp(IntPredicate::LLVMIntNE, bits, bits.ty().zero())
    }

    pub(super) fn all(&self, mask: Value) -> Value {
        let bits = self.bits(mask);
        equal(&self.builder, bits, bits.ty().all_ones())
    }
}
