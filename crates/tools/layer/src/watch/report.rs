//! Writes the report of host memory that the program used while a non-blocking transfer might still
//! read it (its *source*) or fill it (its *target*).

use sluice_record::check::Kind;
use sluice_record::trace::CommandKind;

use super::{Role, Watch};
use crate::call_site::CallSite;
use crate::findings::{self, Report};

/// What the program did to the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Change,
    /// It read or changed it. A hardware breakpoint does not say which.
    Touch,
    Free,
    /// It returned from the function whose local variable it was.
    Return,
}

/// Reports that the program used a transfer's memory too soon. `site` is where, if that was seen.
pub fn misuse(Watch { command, region, role, .. }: &Watch, how: Use, site: Option<&CallSite>) {
    let kind = if *role == Role::Source { Kind::HostMemoryReused } else { Kind::HostReadTooEarly };
    // The mistake is described once for each call site that enqueues a transfer, and then only
    // counted.
    findings::report(kind, &[&command.site], || {
        let (action, label) = match (how, role) {
            (Use::Read, _) => ("is read", "read here"),
            (Use::Touch, Role::Target) => ("is used", "used here"),
            (Use::Change | Use::Touch, _) => ("is changed", "changed here"),
            (Use::Free, _) => ("is freed", "freed here"),
            (Use::Return, _) => ("goes out of scope", "its function has returned by here"),
        };
        let (noun, bytes) = (command.noun(), region.bytes());
        let (part, verb) = match role {
            _ if command.kind == CommandKind::Map => ("memory", "bring in"),
            Role::Source => ("source", "take"),
            Role::Target => ("target", "fill"),
        };
        let enqueued = format!(
            "the {noun} is enqueued here, and may {verb} its {bytes} bytes at any later time"
        );
        let mut places = Vec::from_iter(site.map(|site| (site.place(), label.to_owned())));
        places.push((command.site.place(), enqueued));
        Report {
            message: format!(
                "the {part} of a non-blocking {noun} {action} before the {noun} is known to \
                 be complete"
            ),
            places,
            help: format!(
                "first wait for the {noun} with `clWaitForEvents` or `clFinish`, or make it blocking"
            ),
        }
    });
}
