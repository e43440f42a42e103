//! Tests that need devices which the host may not have, run on simulated ones.

mod coherence;
pub(crate) mod machine;
mod platform;
