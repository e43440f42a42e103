//! The optimisation report that `sluice build` prints: how each kernel was vectorised for the CPU,
//! or how much memory it takes on a GPU. A vector holds `width` work-items, which are neighbours in
//! `lane_dimension` of the NDRange.

use sluice_abi::program::Kernel;

use crate::Generated;
use crate::vectorised::Vectorised;

/// A line for each kernel, and under it one for each line of its source that is slow in vectors.
pub fn kernels(generated: &Generated) -> String {
    let describe = |(index, kernel): (usize, &Kernel)| match generated.vectorised.get(index) {
        Some(vectorised) => on_cpu(kernel, vectorised),
        None => on_gpu(kernel),
    };
    generated.kernels.iter().enumerate().map(describe).collect()
}

fn on_cpu(kernel: &Kernel, vectorised: &Vectorised) -> String {
    let &Kernel { ref name, width, .. } = kernel;
    let dimension = kernel.cpu.lane_dimension;
    let along = if dimension == 0 { String::new() } else { format!(" in dimension {dimension}") };
    // There are candidates if the compiler is unsure which vector width is fastest. The device then
    // times them at run time.
    let unless =
        if kernel.cpu.candidate_widths.is_empty() { "" } else { ", and timed against scalar code" };
    let heading = match vectorised.scalar_reason {
        Some(scalar_reason) => format!("{name}: not vectorised: {scalar_reason}\n"),
        None => format!("{name}: vectorised {width} wide{along}{unless}\n"),
    };
    vectorised.remarks.iter().fold(heading, |text, remark| text + &format!("  {remark}\n"))
}

fn on_gpu(Kernel { name, local_bytes, private_bytes, .. }: &Kernel) -> String {
    format!("{name}: {local_bytes} bytes of local memory, {private_bytes} of private arrays\n")
}
