//! Times the kernel of a *workload*, a benchmark that is one file of OpenCL C, and checks the
//! *digest*, or checksum, of its output.
//!
//! The kernel takes two buffers of random floats and one for its output. A *nested* workload uses
//! device-side enqueue, and so needs a default device queue. The figure is the median time in
//! microseconds.

use anyhow::{Result, bail, ensure};

use super::Figure;
use crate::cl::{Context, Range};
use crate::no_figure::NoFigure;
use crate::statistics::{median_time, timed};
use crate::workload::Workload;

/// The length of each of the three buffers.
const WORDS: usize = 1 << 24;

pub fn time(context: &Context, workload: &Workload) -> Result<Figure> {
    if workload.source.contains("wait_for_children_sluice")
        && !context.has_extension("cl_sluice_wait")?
    {
        bail!(NoFigure::NotRun("the device has no `cl_sluice_wait`".into()));
    }
    let kernel = match workload.is_nested() {
        true => context.build_nested(&workload.source)?,
        false => context.build(&workload.source)?,
    };
    let mut values = vec![0; WORDS];
    let a = context.buffer_of(random_floats(1, &mut values))?;
    let b = context.buffer_of(random_floats(2, &mut values))?;
    let (queue, out) = (&context.queue, context.zeroed(WORDS)?);
    for (index, buffer) in (0..).zip([&a, &b, &out]) {
        kernel.set_arg(index, buffer)?;
    }

    let range = range_of(workload);
    let value = median_time(|| {
        context.clear(&out, WORDS)?;
        timed(|| {
            queue.try_launch(&kernel, &range, &[], None)?;
            Ok(queue.try_finish()?)
        })
    })?;

    queue.fetch_into(&out, &mut values)?;
    let digest = workload.digest(&values);
    ensure!(digest.is_finite(), "wrong result: the output is not finite");
    if let Some(expected) = workload.expected {
        let is_right = workload.digests_agree(digest, expected);
        ensure!(is_right, "wrong result: the digest is {digest}, not {expected}");
    }
    Ok(Figure { value, digest: Some(digest) })
}

/// A workload whose second global size is 1 has one dimension.
fn range_of(workload: &Workload) -> Range {
    match (workload.global, workload.local) {
        ([width, 1], None) => width.into(),
        ([width, 1], Some([local_width, _])) => Range::grouped([width], [local_width]),
        (global, None) => global.into(),
        (global, Some(local)) => Range::grouped(global, local),
    }
}

/// Floats in [0, 1) from Knuth's 64-bit congruential generator. The digests depend on these.
fn random_floats(mut state: u64, values: &mut [u32]) -> &[u32] {
    values.fill_with(|| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 40) as u32 as f32 / (1 << 24) as f32).to_bits()
    });
    values
}
