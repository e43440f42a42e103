//! The x86-64 target machine, and retargeting a module to it from the NVPTX triple that the front
//! end uses for both devices.

use std::cell::RefCell;
use std::collections::BTreeSet;

use sluice_abi::compile::Simd;

use crate::Result;
use crate::ir::{CallConvention, Layout, Machine, Module, Place, Value};
use crate::lower::denormals;
use crate::vectorised::Remark;
use crate::widths::CPU_INTEGERS;

/// The size of a cache line.
pub const LINE_BYTES: u64 = 64;
/// The smallest page of x86.
pub const PAGE_BYTES: u64 = 4096;

/// A module on its way to x86-64, with what every stage needs to know.
#[derive(Debug)]
pub struct Target<'a> {
    pub module: &'a Module,
    pub machine: Machine,
    pub layout: Layout,
    pub simd: Simd,
    /// Whether kernels run with subnormal numbers flushed to zero.
    pub flushes: bool,
    /// The optimisation remarks on the kernel that was planned last.
    pub remarks: RefCell<BTreeSet<Remark>>,
}

impl<'a> Target<'a> {
    /// Retargets `module`. Its address spaces stay, since on x86 they all mean ordinary memory.
    pub fn new(module: &'a Module, simd: Simd) -> Result<Self> {
        // Every processor with AVX2 has `prefetchw`, or ignores it.
        let (cpu, features) = match simd {
            Simd::Sse => ("x86-64-v2", ""),
            Simd::Avx2 => ("x86-64-v3", "+prfchw"),
            Simd::Avx512 => ("x86-64-v4", "+prfchw,-prefer-256-bit"),
        };
        let machine = Machine::new("x86_64-unknown-linux-gnu", cpu, features)?;
        module.retarget(&machine);
        module.set_native_widths(CPU_INTEGERS);
        let target = Self {
            module,
            machine,
            layout: module.layout(),
            simd,
            flushes: denormals::are_flushed(module),
            remarks: RefCell::default(),
        };
        for function in module.functions().into_iter().filter(|f| !f.is_intrinsic()) {
            target.adopt(function);
        }
        Ok(target)
    }

    /// Gives a function and its calls this machine's attributes and convention.
    pub fn adopt(&self, function: Value) {
        for key in ["target-cpu", "target-features", "frame-pointer", "min-legal-vector-width"] {
            function.remove_string_attribute(key);
        }
        function.add_attribute(Place::Function, "nounwind");
        // Lets debuggers and profilers walk the stack from any instruction.
        function.add_int_attribute(Place::Function, "uwtable", 2);
        function.set_convention(CallConvention::LLVMCCallConv);
        for call in function.calls() {
            call.set_convention(CallConvention::LLVMCCallConv);
        }
    }

    /// How many 32-bit lanes a register has.
    pub fn register_lanes(&self) -> u32 {
        match self.simd {
            Simd::Sse => 4,
            Simd::Avx2 => 8,
            Simd::Avx512 => 16,
        }
    }

    /// Runs function passes with this machine's costs.
    pub fn run(&self, function: Value, passes: &str) {
        if self.flushes {
            denormals::mark(function);
        }
        let passes = passes.replace("instcombine", "instcombine<no-verify-fixpoint>");
        function.run_passes(&passes, Some(&self.machine));
    }
}
