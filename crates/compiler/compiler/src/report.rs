//! The optimisation report that `sluice build` and `sluice trace` show: how each kernel was
//! vectorised for the CPU, or how much memory it takes on a GPU. A vector holds `width` work-items,
//! which are neighbours in `lane_dimension` of the NDRange.

use sluice_abi::program::Kernel;
use sluice_abi::report::{KernelReport, Remark};

use crate::Generated;
use crate::vectorised::Vectorised;

/// What became of each kernel, with each line of its source that is slow in vectors.
pub fn kernels(generated: &Generated) -> Vec<KernelReport> {
    let describe = |(index, kernel): (usize, &Kernel)| {
        let (outcome, remarks) = match generated.vectorised.get(index) {
            Some(vectorised) => (on_cpu(kernel, vectorised), remarks(vectorised)),
            None => (on_gpu(kernel), Vec::new()),
        };
        KernelReport { kernel: kernel.name.clone(), outcome, remarks }
    };
    generated.kernels.iter().enumerate().map(describe).collect()
}

fn on_cpu(kernel: &Kernel, vectorised: &Vectorised) -> String {
    let width = kernel.width;
    let dimension = kernel.cpu.lane_dimension;
    let along = if dimension == 0 { String::new() } else { format!(" in dimension {dimension}") };
    // There are candidates if the compiler is unsure which vector width is fastest. The device then
    // times them at run time.
    let unless =
        if kernel.cpu.candidate_widths.is_empty() { "" } else { ", and timed against scalar code" };
    match vectorised.scalar_reason {
        Some(scalar_reason) => format!("not vectorised: {scalar_reason}"),
        None => format!("vectorised {width} wide{along}{unless}"),
    }
}

fn remarks(vectorised: &Vectorised) -> Vec<Remark> {
    let remarks = vectorised.remarks.iter();
    remarks
        .map(|it| Remark { file: it.file.clone(), line: it.line, message: it.kind.to_string() })
        .collect()
}

fn on_gpu(Kernel { local_bytes, private_bytes, .. }: &Kernel) -> String {
    format!("{local_bytes} bytes of local memory, {private_bytes} of private arrays")
}
