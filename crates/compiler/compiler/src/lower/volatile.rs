//! Store-to-load forwarding for `volatile` variables in private memory.
//!
//! Nothing but its own work-item can change such a variable. Kernels declare them to hold back a
//! GPU's optimiser, and here they would hide that an index is regular. The stores stay, since a
//! loop may be there only to take time.

use crate::ir::{Builder, Opcode, Value};

/// Makes the loads of each such variable of `function` read an ordinary copy of it.
pub fn forward_private(function: Value) {
    use Opcode::*;
    for variable in function.instructions().into_iter().filter(|found| found.is(LLVMAlloca)) {
        let mut accesses = variable.users();
        accesses.retain(|user| !user.is_lifetime_marker());
        let is_direct = |access: &Value| {
            (access.is(LLVMLoad) || access.is(LLVMStore) && access.operand(0) != variable)
                && access.is_volatile()
                && !access.is_atomic()
        };
        if accesses.is_empty() || !accesses.iter().all(is_direct) {
            continue;
        }
        let copy = Builder::before(variable).insert(variable.copy());
        for access in accesses {
            let plain = match access.is(LLVMLoad) {
                true => access,
                false => Builder::before(access).insert(access.copy()),
            };
            plain.replace_operand(variable, copy);
            plain.set_volatile(false);
        }
    }
}
