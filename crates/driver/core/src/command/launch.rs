//! `clEnqueueNDRangeKernel` and `clEnqueueNativeKernel`.
//!
//! A launch checks its index space, takes a copy of the kernel's arguments as they are at the call,
//! and selects code that suits both. If that is still to be compiled, the launch waits for it in
//! the event graph, and the call returns at once.

use std::sync::Arc;

use sluice_abi::launch::Range;
use sluice_abi::observe::Observer;
use sluice_device::{ImageTextures, Observed};

use super::pending::{Action, Pending};
use super::{Access, Accesses, Enqueued, Request};
use crate::code::{PreparedLaunch, Selected, trace};
use crate::context::memory::Mode;
use crate::device::Backend;
use crate::index::HOST;
use crate::kernel::{Bound, DeviceKernel};
use crate::ready::WaitingLaunch;
use crate::{Error, Kernel, Mem, Result, require};

/// An index space, as the application gives it. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    /// 1, 2 or 3.
    pub dimensions: u32,
    /// The first global id.
    pub offset: [u64; 3],
    /// The number of work-items, which may be 0.
    pub global: [u64; 3],
    /// The size of a group, unless that is left to the device.
    pub local: Option<[u64; 3]>,
}

impl NdRange {
    /// A single work-item.
    pub const TASK: Self =
        Self { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };

    /// Checks a range that is not empty, and gives it a local size of zeros if that is left to the
    /// code that will run it.
    fn resolve(&self, built: &DeviceKernel, device: Backend) -> Result<Range> {
        let Self { dimensions, offset, global, local } = *self;
        // The last global id fits in a `size_t`.
        let ids_fit = (0..3).all(|dim| offset[dim].checked_add(global[dim]).is_some());
        require(ids_fit, Error::InvalidGlobalOffset)?;
        // So does the number of work-items.
        require(volume(global).is_some(), Error::InvalidGlobalWorkSize)?;

        let kernel = built.description();
        let required = kernel.required_group.map(|size| size.map(u64::from));
        let local_size = match local.or(required) {
            None => device.choose_local_size(kernel, global),
            Some(size) => {
                const INVALID: Error = Error::InvalidWorkGroupSize;
                // The size is the one that `reqd_work_group_size` gives, if the kernel has that.
                require(required.is_none_or(|required| required == size), INVALID)?;
                // The group is not empty, and is within the device's limit.
                let items = volume(size).ok_or(INVALID)?;
                require((1..=device.info().max_group_items.into()).contains(&items), INVALID)?;
                // It divides the range, unless the kernel allows non-uniform work-groups.
                if kernel.uniform_groups {
                    require((0..3).all(|dim| global[dim].is_multiple_of(size[dim])), INVALID)?;
                }
                let size = size.map(|size| size as u32);
                // No side of the group is longer than the device allows.
                let sides_fit = (0..3).all(|dim| size[dim] <= device.info().max_group_size[dim]);
                require(sides_fit, Error::InvalidWorkItemSize)?;
                size
            }
        };
        Ok(Range { global_offset: offset, global_size: global, local_size, work_dim: dimensions })
    }
}

fn volume([x, y, z]: [u64; 3]) -> Option<u64> {
    x.checked_mul(y)?.checked_mul(z)
}

/// Whether the buffers of a launch do not alias: none that may be written overlaps another. Shared
/// virtual memory always counts as aliasing, since a pointer into it may be unaligned, and it may
/// hold pointers to other allocations.
fn are_apart(accesses: &[Access]) -> bool {
    let clash = |one: &Access, other: &Access| {
        Arc::ptr_eq(&one.mem.storage, &other.mem.storage)
            && (one.mode != Mode::Read || other.mode != Mode::Read)
            && one.range.start < other.range.end
            && other.range.start < one.range.end
    };
    accesses.iter().enumerate().all(|(index, one)| {
        !one.mem.storage.is_svm && !accesses[..index].iter().any(|other| clash(one, other))
    })
}

impl Request<'_> {
    /// Runs a kernel with the arguments that it has now.
    pub fn launch(self, kernel: &Kernel, range: &NdRange) -> Result<Enqueued> {
        let queue = self.queue;
        queue.context().require_same(kernel.program().context())?;
        let built =
            kernel.on_device_at(queue.device_index).ok_or(Error::InvalidProgramExecutable)?;
        let mut accesses = Accesses::new();
        let Bound { arguments, local_bytes, uses_host_memory, formats, textures } =
            kernel.bind(built, queue, &mut accesses)?;
        if range.global.contains(&0) {
            return Ok(self.nothing());
        }
        let device = queue.device().backend;
        let range = range.resolve(built, device)?;
        // The kernel's `local` variables and arguments fit in the device's local memory together.
        let all_local_bytes = local_bytes.saturating_add(built.description().local_bytes.into());
        require(all_local_bytes <= device.most_local_bytes().into(), Error::OutOfResources)?;

        // A kernel that enqueues children shares `nested` with them: the device queues, a cap on
        // their memory, and their counts.
        let nested = || queue.nested(&kernel.program().reported_refusals);
        let (nested, default_queue) = built.description().enqueues.then(nested).unzip();
        let launch = PreparedLaunch {
            range,
            default_queue: default_queue.unwrap_or(0),
            arguments,
            local_bytes: local_bytes as u32,
            are_buffers_apart: device.exploits_no_aliasing() && are_apart(&accesses),
            textures: (!textures.is_empty()).then(|| Box::new(ImageTextures(textures))),
            nested: nested.clone(),
            observed: sluice_device::observer().and_then(|it| self.observed(it, kernel, built)),
            traced: trace::command(),
        };
        // A later write command must know whether host memory may change before this one ends. The
        // kernel may write it, or may wait for the host to write it, as if for a user event.
        let may_write_host = uses_host_memory || built.description().writes_unknown_pointer;
        let request = if may_write_host { self.writing_anywhere() } else { self };
        let enqueued = match built.code.select(built.index, &launch, &formats) {
            Selected::Loaded(module, index) => request.run(launch.on(module, index), accesses),
            Selected::Compiling(compilation) => {
                let (backend, reporter) = (queue.device().backend, queue.context().clone());
                let waiting = WaitingLaunch { launch, compilation, backend, reporter };
                let action = Action::Launch(Box::new(waiting));
                let pending = Pending { memory: queue.memory, accesses: accesses.into(), action };
                request.push(pending, request.device_placement())
            }
        };
        Ok(Enqueued { nested, ..enqueued })
    }

    /// What `observer`, which is `sluice check` or `sluice trace`, needs to know of a launch.
    /// `None` if the device would have nothing to tell it.
    #[cold]
    fn observed(
        self,
        observer: &'static Observer,
        kernel: &Kernel,
        built: &DeviceKernel,
    ) -> Option<Box<Observed>> {
        // `tell` is set if kernels are being checked. A trace needs only those that enqueue
        // children.
        let is_of_interest = observer.tell.is_some() || built.description().enqueues;
        if !is_of_interest || !self.queue.device().info().capabilities.observed_kernels {
            return None;
        }
        let (command, sizes) = ((observer.command)(), kernel.argument_sizes());
        let svm = self.queue.context().svm.ranges();
        let queues = self.queue.context().device_queues(self.queue.device_index).read().sizes();
        Some(Box::new(Observed { observer, command, sizes, svm, queues }))
    }

    /// Runs a native kernel: calls a function of the application's with the address of each of
    /// `buffers`.
    pub fn call(
        self,
        buffers: &[Arc<Mem>],
        function: impl FnOnce(&[u64]) + Send + 'static,
    ) -> Result<Enqueued> {
        // The device must be able to run native kernels.
        require(self.queue.device().info().capabilities.native_kernels, Error::InvalidOperation)?;
        let accesses = self.whole(buffers, HOST, Mode::Modify)?;
        let addresses = buffers.iter().map(|mem| Ok(mem.storage.address(HOST)? + mem.offset()));
        let addresses: Vec<u64> = addresses.collect::<Result<_>>()?;
        let action = Action::Call(Box::new(move || function(&addresses)));
        Ok(self.writing_anywhere().push(
            Pending { memory: HOST, accesses: accesses.into(), action },
            self.queue.placement(),
        ))
    }
}
