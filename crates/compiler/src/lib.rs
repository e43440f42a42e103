//! Sluice's compiler: OpenCL C in; a shared object or PTX, and its description, out.

mod error;
pub mod ir;
mod lowered;
mod primitive;
pub mod stage;

pub use error::{Error, Result};
pub use lowered::{Generated, Lowered, LoweredKernel};
pub use primitive::Primitive;
