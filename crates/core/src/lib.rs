//! OpenCL's objects, and all validation.
//!
//! Objects are shared through `Arc`, which counts the runtime's references. The application's are
//! counted apart, in each object's [`Header`]. Commands begin at [`Queue::after`]: each is checked,
//! turned into plain data, and pushed on the event graph.
//!
//! Nothing here reads a C pointer. The application's memory is known only as a [`HostAddress`].

mod command;
mod context;
mod device;
mod error;
mod event;
mod kernel;
mod memory;
mod object;
mod partition;
mod platform;
mod program;
mod queue;
mod sampler;
#[cfg(test)]
mod tests;

pub use command::{Enqueued, Layout, NdRange, Pixels, Request};
pub use context::{Context, Notify};
pub use device::{Device, limits};
pub use error::{Error, Result, require};
pub use event::Event;
pub use kernel::Kernel;
pub use memory::{Dimensions, Format, HostAddress, Image, Mem, MemKind};
pub use object::{Destructors, Header};
pub use partition::{Division, Partition};
pub use platform::Platform;
pub use program::{Build, BuildStatus, Program};
pub use queue::Queue;
pub use sampler::Sampler;
pub use sluice_build::Binary;
