//! Lowers sub-groups to warps. The *primitives*, placeholder calls on which the sub-group functions
//! are built, become NVVM's warp intrinsics.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

use sluice_abi::program::Kernel;

use crate::ir::{Builder, IntPredicate, Module, Value};
use crate::widths::WARP;
use crate::{Error, LoweredKernel, Primitive, Result};

const BALLOT: &str = "vote.ballot.sync";
const SHUFFLE: &str = "shfl.sync.idx.i32";
const BARRIER: &str = "bar.warp.sync";

/// The size of a warp, unless `kernel` requires another.
pub fn sub_group_size(kernel: &Kernel) -> Result<u32> {
    match kernel.required_sub_group {
        None | Some(WARP) => Ok(WARP),
        Some(size) => Err(Error::new(format!(
            "kernel `{}` requires sub-groups of {size}, but a GPU's have {WARP} work-items",
            kernel.name
        ))),
    }
}

/// Replaces the primitives of sub-groups.
pub fn replace_primitives(module: &Module, LoweredKernel { item, kernel }: &mut LoweredKernel) {
    for (call, primitive) in Primitive::calls_in(*item) {
        // A child kernel, which is an OpenCL C block that `enqueue_kernel` launches, has its
        // work-items in the right lanes only if it is run a group at a time, as those with barriers
        // are.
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

/// The calls at which a lane waits for others, whose mask is the first operand. The primitives of
/// sub-groups in `function` must have been replaced.
pub fn waits(function: Value) -> Vec<Value> {
    let is_wait = |call: &Value| {
        let name = call.called_function().map(Value::name).unwrap_or_default();
        name.strip_prefix("llvm.nvvm.").is_some_and(|it| [BALLOT, SHUFFLE, BARRIER].contains(&it))
    };
    function.instructions().into_iter().filter(is_wait).collect()
}
