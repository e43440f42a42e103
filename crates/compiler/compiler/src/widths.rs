//! The targets' warp size and native integer widths, which both the passes that they share and the
//! back ends need. The integer widths are spelt as in an LLVM data layout.

/// The work-items in a GPU's warp.
pub const WARP: u32 = 32;

/// The CPU's native integers. Passes must not widen to 64 bits, which would halve a vector's lanes.
pub const CPU_INTEGERS: &str = "8:16:32";

/// A GPU's native integers. It does 64-bit arithmetic in two halves.
pub const GPU_INTEGERS: &str = "16:32";
