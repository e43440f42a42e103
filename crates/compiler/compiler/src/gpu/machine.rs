//! Chooses LLVM's NVPTX target for a GPU: the architecture, the PTX version and the unrolling
//! options.

use std::sync::Once;

use crate::ir::{Machine, set_llvm_options};
use crate::{Error, Result};

/// Each compute capability that LLVM knows, and the PTX version for it. A driver refuses PTX that
/// is newer than itself, so this is the version of the oldest driver that both Sluice and the GPU
/// accept. It is no older than that, since it also limits a program's inline PTX.
const CAPABILITIES: &[(u32, u32)] = &[
    (70, 80),
    (72, 80),
    (75, 80),
    (80, 80),
    (86, 80),
    (87, 80),
    (89, 80),
    (90, 80),
    (100, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

/// A GPU hides latency with independent instructions, so loops are unrolled well beyond LLVM's
/// defaults. The last lets `#pragma unroll` apply to a loop that may be left early.
const TUNING: &[&str] = &[
    "-unroll-threshold=1000",
    "-unroll-partial-threshold=800",
    "-unroll-max-count=32",
    "-unroll-max-upperbound=32",
];

static TUNED: Once = Once::new();

/// Whether LLVM has been given a GPU's options. They hold for the whole process, and would change
/// the code of any later request.
pub fn has_tuned_llvm() -> bool {
    TUNED.is_completed()
}

/// The code generator for a GPU. PTX also runs on every later GPU, which covers those unknown here.
pub fn for_capability(capability: u32) -> Result<Machine> {
    let Some((sm, ptx)) = CAPABILITIES.iter().rfind(|(known, _)| *known <= capability) else {
        let (major, minor) = (capability / 10, capability % 10);
        return Err(Error::new(format!(
            "a GPU needs compute capability 7.0 or later, and this one has {major}.{minor}"
        )));
    };
    let machine = Machine::new("nvptx64-nvidia-cuda", &format!("sm_{sm}"), &format!("+ptx{ptx}"))?;
    TUNED.call_once(|| set_llvm_options(TUNING));
    Ok(machine)
}
