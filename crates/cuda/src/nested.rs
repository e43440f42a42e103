//! Launches whose kernels enqueue children.

use sluice_device::{Error, KernelLaunch};

use crate::context::{Current, StreamHandle};

/// What a GPU keeps between nested launches.
#[derive(Default)]
pub(crate) struct Stores;

/// One nested launch in flight.
pub(crate) struct Run;

impl Stores {
    /// Puts the parent on the stream, then whatever runs its descendants. `parent_ended` is called
    /// between the two, for profiling.
    ///
    /// # Safety
    /// As for [`crate::launch::on_stream`].
    pub unsafe fn begin(
        &mut self,
        _current: &Current,
        _stream: StreamHandle,
        _launch: &KernelLaunch,
        _parent_ended: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Run, Error> {
        Err(Error::OutOfResources("this GPU cannot run child kernels".into()))
    }

    /// Called over and over while the launch is in flight. Returns whether it had work to do.
    pub fn serve(&mut self, _current: &Current, _run: &mut Run) -> bool {
        false
    }

    /// Called once the stream has passed the launch.
    pub fn end(
        &mut self,
        _current: &Current,
        _run: Run,
        _launch: &KernelLaunch,
    ) -> Result<(), Error> {
        Ok(())
    }
}
