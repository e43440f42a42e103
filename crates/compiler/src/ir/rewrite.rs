//! Changes to single instructions that the CPU back end makes.

use llvm_sys::core::*;

use super::{Module, Value, c_string};

unsafe extern "C" {
    fn sluice_lower_atomic(instruction: Value);
    fn sluice_drop_poison_flags(instruction: Value);
}

impl Module {
    /// Changes the integer widths that the data layout calls native, such as `8:16:32`.
    pub fn set_native_widths(&self, widths: &str) {
        let layout =
            llvm!(std::ffi::CStr::from_ptr(LLVMGetDataLayoutStr(self.0))).to_string_lossy();
        let others: Vec<_> = layout.split('-').filter(|part| !part.starts_with('n')).collect();
        let layout = c_string(&format!("{}-n{widths}", others.join("-")));
        llvm!(LLVMSetDataLayout(self.0, layout.as_ptr()));
    }
}

impl Value {
    /// Makes an instruction use `new` wherever it uses `old`.
    pub fn replace_operand(self, old: Value, new: Value) {
        for index in (0..self.operand_count()).filter(|&index| self.operand(index) == old) {
            self.set_operand(index, new);
        }
    }

    /// Whether a `zext` has `nneg`.
    pub fn is_non_negative(self) -> bool {
        llvm!(LLVMGetNNeg(self.0)) != 0
    }

    /// Gives a `trunc` the flags `nsw` and `nuw`, if it is an instruction.
    pub fn set_no_wrap(self) {
        if self.is_instruction() {
            llvm!(LLVMSetNSW(self.0, 1));
            llvm!(LLVMSetNUW(self.0, 1));
        }
    }

    /// Replaces an atomic instruction with plain loads and stores. A fence stays.
    pub fn lower_atomic(self) {
        llvm!(sluice_lower_atomic(self));
    }

    /// Removes flags such as `nsw` and `inbounds`, if this is an instruction.
    pub fn drop_poison_flags(self) {
        if self.is_instruction() {
            llvm!(sluice_drop_poison_flags(self));
        }
    }
}
