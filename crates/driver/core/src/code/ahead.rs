//! Speculative compilation: makes code for a kernel before its first launch, on a spare core.
//!
//! Many applications set up all their kernels, and then launch them one after another. A kernel
//! that has been given an argument is *expected*. Whenever a launch has to wait for the compiler,
//! the kernels that are still expected are compiled in the background too. So an application that
//! sets arguments just before each launch, or whose code is all in the cache, pays nothing.
//!
//! Only kernels whose launch can be foreseen take part: those that would get much the same code for
//! any large launch. A wrong guess wastes one compilation, and the launch then gets its own.

use std::sync::{Arc, Mutex, Weak};

use sluice_abi::facts::{Facts, Geometry, KnownArgument};
use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_os::{PerProcess, lock};

use super::OnDemand;
use super::budget::LARGE_KERNEL_INSTRUCTIONS;
use crate::compile_threads::spare_cores;

/// Beyond this many expected kernels the oldest is forgotten, which bounds the list.
const MOST_EXPECTED: usize = 64;

/// Each expected kernel's program, and its index there.
static EXPECTED: PerProcess<Mutex<Vec<(Weak<OnDemand>, usize)>>> = PerProcess::empty();

/// The facts that a large launch of `kernel` is likely to have, unless its code would depend much
/// on what cannot be foreseen: the shape of its range or its groups, or its images. A large kernel
/// has none either, since a wrong guess would cost too much.
pub fn likely_facts(kernel: &Kernel) -> Option<Facts> {
    let is_of_images = |kind| matches!(kind, ArgumentKind::Image(_) | ArgumentKind::Sampler);
    if kernel.dimensions != 1
        || kernel.instructions > LARGE_KERNEL_INSTRUCTIONS
        || kernel.sees_groups && kernel.required_group.is_none()
        || kernel.arguments.iter().any(|it| is_of_images(it.kind))
    {
        return None;
    }
    let geometry = Geometry {
        group: kernel.required_group,
        whole_vectors: [false; 3],
        ..Geometry::typical_in(1, [0; 3])
    };
    let strides = (0..).zip(&kernel.arguments).filter(|(_, it)| it.is_stride);
    let arguments = strides.map(|(index, _)| KnownArgument { index, value: 1 }).collect();
    Some(Facts { geometry, arguments })
}

/// Notes that the kernel at this index of `code` has been given an argument.
#[cold]
pub(super) fn expect(code: &Arc<OnDemand>, kernel: usize) {
    let mut expected = lock(EXPECTED.get(Mutex::default));
    if expected.len() == MOST_EXPECTED {
        expected.remove(0);
    }
    expected.push((Arc::downgrade(code), kernel));
}

/// Starts to compile the expected kernels that have not been launched.
pub(super) fn compile_expected() {
    if spare_cores() == 0 {
        return;
    }
    let expected = std::mem::take(&mut *lock(EXPECTED.get(Mutex::default)));
    let alive = expected.into_iter().filter_map(|(code, kernel)| Some((code.upgrade()?, kernel)));
    let mut alive = Vec::from_iter(alive);
    // With the shortest job first, the most are ready in time.
    alive.sort_by_key(|(code, kernel)| code.source.program.kernels[*kernel].instructions);
    alive.into_iter().for_each(|(code, kernel)| code.variants[kernel].compile_ahead());
}
