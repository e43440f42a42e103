//! Decides whether the accesses of a trapped instruction or system call are a mistake.
//!
//! A *watch* is the host memory of a transfer that may still be running. It is a mistake to write
//! any of it, to read a *target* that the transfer fills, or to return from the function whose
//! local variable it is. This runs inside the signal handler of the layer, the library that `sluice
//! check` preloads. `table()` locks the list of watches.

use libc::{REG_RIP, REG_RSP};

use super::AccessTrap;
use super::access::Access;
use crate::call_site::CallSite;
use crate::linux::signals::frame::Context;
use crate::thread::stacks;
use crate::watch::report::{self, Use};
use crate::watch::{Role, Watch, table};
use sluice_os::modules::Module;

impl AccessTrap {
    /// Ends and reports each watch that `accesses` misuse, or whose memory has gone out of scope.
    pub(super) fn report(&self, accesses: &[Access], context: &Context) {
        let (at, top) = (context.get(REG_RIP), context.get(REG_RSP));
        let is_own_code = || Module::own().is_some_and(|own| own.addresses.contains(&at));
        // `is_out_of_scope` unwinds the stack. In a program with coroutines the signal may come in
        // the middle of a switch of stacks, where the unwinder would follow wrong pointers.
        let can_unwind = !stacks::has_coroutines();
        let misuse = |watch: &Watch| {
            // A string function's vector load may run past its data (an overread), which is no
            // mistake.
            let hits = |access: &&Access| {
                (access.writes || watch.role == Role::Target && !access.may_be_overread)
                    && watch.region.first_within(&access.bytes).is_some()
            };
            let hit = accesses.iter().find(hits);
            if can_unwind && self.stacks.is_out_of_scope(watch.region.start, top) {
                return Some(Use::Return);
            }
            let access = hit?;
            if is_own_code() && self.stacks.own().contains(&watch.region.start) {
                // The layer itself touched the watched stack memory, so one of its frames now lies
                // there. The function that owned that memory must therefore have returned.
                Some(Use::Return)
            } else if access.writes {
                Some(Use::Change)
            } else {
                Some(Use::Read)
            }
        };
        report_each(misuse, false);
    }
}

/// Ends and reports each watch for which `misuse` returns a use. `is_after` says that the signal
/// came after the instruction at fault, as a breakpoint's does, and not before it.
pub(super) fn report_each(misuse: impl Fn(&Watch) -> Option<Use>, is_after: bool) {
    let misused = table().take_misused(|watch| misuse(watch).is_some());
    for (watch, how) in misused.iter().filter_map(|watch| Some((watch, misuse(watch)?))) {
        report::misuse(watch, how, Some(&CallSite::of_signal(is_after)));
    }
}
