//! How the CPU back end recognises the calls by which code that is instrumented for `sluice check`
//! reports its accesses and barriers. Each is a [`LanesCall`](sluice_abi::checks::LanesCall)
//! for one work-item, which the vectoriser can turn into one for all its SIMD lanes.

use crate::ir::Value;

/// The attribute of the functions that are called. Its value is one of the two that follow.
pub const ATTRIBUTE: &str = "sluice.reports";
pub const ACCESS: &str = "access";
pub const ARRIVAL: &str = "arrival";

/// The positions of a call's operands.
pub mod operand {
    pub const LANES: usize = 2;
    pub const ITEM: usize = 3;
    pub const FIRST: usize = 4;
    pub const STRIDE: usize = 5;
    pub const DIGEST: usize = 6;
    pub const DIGESTS: usize = 7;
}

pub fn is_report(instruction: Value) -> bool {
    subject(instruction).is_some()
}

/// Whether `instruction` reports that a work-item has reached a barrier.
pub fn is_arrival(instruction: Value) -> bool {
    subject(instruction).is_some_and(|it| it == ARRIVAL)
}

fn subject(instruction: Value) -> Option<String> {
    instruction.called_function()?.string_attribute(ATTRIBUTE)
}
