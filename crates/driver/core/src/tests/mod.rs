//! Tests that need devices which this machine may not have, run on simulated ones.

mod coherence;
pub(crate) mod machine;
mod platform;
