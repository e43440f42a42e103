//! The *core* of the driver: OpenCL's objects, and all validation.
//!
//! Objects are shared through `Arc`, which counts the runtime's references. The application's are
//! counted apart, in each object's [`Header`]. Commands begin at [`Queue::after`]: each is checked,
//! turned into plain data, and pushed on the event graph of `sluice_sched`, which starts it when
//! its dependencies have ended.
//!
//! Nothing here names a *back end*, the code that runs commands on one kind of device: devices come
//! in through a [`DeviceSource`], and say what they can do. Nothing here parses a C argument
//! either. That is the job of `sluice-icd`, the crate of C entry points.

mod code;
mod command;
mod compile_threads;
mod context;
mod device;
mod error;
mod event;
mod host;
mod index;
mod kernel;
mod object;
mod platform;
mod program;
mod ready;
mod sampler;
#[cfg(test)]
mod tests;

pub use command::{Layout, NdRange, Pixels, Request};
pub use context::memory::{Dimensions, Format, Image, Mem, MemKind};
pub use context::{Context, Notify, Queue};
pub use device::{Device, Partition, PartitionPlan};
pub use error::{Error, Result, require};
pub use event::{Enqueued, Event};
pub use host::{HostAddress, HostBytes};
pub use kernel::Kernel;
use object::Destructors;
pub use object::{Header, reserve_thread};
pub use platform::{DeviceSource, Platform};
pub use program::{Build, BuildStatus, Program};
pub use sampler::Sampler;
pub use sluice_program_cache::Binary;
