//! Sub-groups, which are warps.

use super::{WARP, primitive_calls};
use crate::ir::{Builder, IntPredicate, Module, Value};
use crate::{LoweredKernel, Primitive};

const BALLOT: &str = "vote.ballot.sync";
const SHUFFLE: &str = "shfl.sync.idx.i32";
const BARRIER: &str = "bar.warp.sync";

/// Replaces the primitives of sub-groups.
pub fn replace_primitives(module: &Module, LoweredKernel { item, kernel }: &mut LoweredKernel) {
    for (call, primitive) in primitive_calls(*item) {
        // Only a child that is dealt out by group has its work-items in the right lanes.
        kernel.has_barriers |= kernel.is_block && primitive.needs_sub_group();
        let builder = Builder::before(call);
        let nvvm =
            |name, with: &[Value]| builder.intrinsic(&format!("llvm.nvvm.{name}"), &[], with);
        call.replace_with(match primitive {
            Primitive::SubGroupWidth | Primitive::BlockWidth => Value::u32(WARP),
            Primitive::SubGroupId => {
                builder.udiv(Primitive::local_linear_id(module, &builder), Value::u32(WARP))
            }
            Primitive::Lane => nvvm("read.ptx.sreg.laneid", &[]),
            Primitive::ActiveLanes => nvvm("activemask", &[]),
            Primitive::Ballot => {
                let holds = builder.icmp(IntPredicate::LLVMIntNE, call.operand(1), Value::u32(0));
                nvvm(BALLOT, &[call.operand(0), holds])
            }
            Primitive::Shuffle => {
                let last_lane = vec![Value::u32(WARP - 1)];
                nvvm(SHUFFLE, &[call.arguments(), last_lane].concat())
            }
            Primitive::SubGroupBarrier => nvvm(BARRIER, &call.arguments()),
            _ => continue,
        });
    }
}

/// Whether the lanes of a warp wait for each other in `function`, whose primitives are replaced.
pub fn has_waits(function: Value) -> bool {
    let callees = function.instructions().into_iter().filter_map(Value::called_function);
    let is_wait = |name: &str| [BALLOT, SHUFFLE, BARRIER].contains(&name);
    callees.map(Value::name).any(|name| name.strip_prefix("llvm.nvvm.").is_some_and(is_wait))
}
