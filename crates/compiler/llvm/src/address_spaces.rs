//! Moves all of one address space of an LLVM module into another, which `address_spaces.cpp` does.

use super::Module;
use super::ffi::RawModule;

unsafe extern "C" {
    safe fn sluice_move_address_space(module: &RawModule, from: u32, to: u32);
}

impl Module {
    /// Makes every variable in the space `from`, and every pointer to it, one of the space `to`.
    /// The module must have no cast between the two. A function or variable whose type changes is
    /// replaced, so a `Value` that referred to it must be looked up again.
    pub fn move_address_space(&self, from: u32, to: u32) {
        self.debug_verify();
        sluice_move_address_space(self.raw(), from, to);
    }
}
