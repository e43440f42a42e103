//! A timeline in Chrome's trace-event JSON, which Perfetto opens, with one event on each line.
//!
//! The *slices* (spans of time) on one of the format's threads must nest. A real thread's do, so it
//! stays one thread. Every other *lane*, a row of slices that do not overlap, becomes a thread of
//! its own. What else is needed to read the file back goes in `otherData`.

mod read;
mod write;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::read::read;
pub use self::write::write_json;
use crate::kernels::Launch;

/// The `args` of a slice: the id of the OpenCL command that it concerns, when that was enqueued (in
/// microseconds), its size, its error code, whether it outlasted the program, and for a kernel its
/// sizes and its variant.
#[derive(Serialize, Deserialize)]
struct SliceArgs<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queued: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    work_items: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    #[serde(flatten)]
    launch: Option<Cow<'a, Launch>>,
}

/// The `args` of a counter's sample.
#[derive(Serialize, Deserialize)]
struct Count {
    count: u64,
}
