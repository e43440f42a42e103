//! Records the *definitions* of a trace: what each program was built from, and which code Sluice's
//! driver has loaded. Launches name these only by their handles, and `sluice trace` joins the two
//! once the program has ended. So the layer keeps no source in the program's memory.
//!
//! A forked process has a journal of its own, but may launch its parent's kernels. Its journal
//! says which of the parent's definitions it has inherited.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use sluice_os::clock;
use sluice_record::trace::{Definition, Record};

use crate::handles::Handle;
use crate::observer::{Change, Object};
use crate::output::Output;

/// The process that recorded the latest definition, or 0, and when. A `fork` copies both.
static LAST_PROCESS: AtomicU32 = AtomicU32::new(0);
static LAST_TIME: AtomicU64 = AtomicU64::new(0);

pub fn record(output: &mut Output, definition: Definition<'_>) {
    let time = clock::monotonic();
    output.append(&Record::Defined { time, definition });
    LAST_TIME.store(time, Relaxed);
    LAST_PROCESS.store(std::process::id(), Relaxed);
}

/// The record for a new journal, if its process has inherited any definitions.
pub fn inherited() -> Option<Record<'static>> {
    let (process, until) = (LAST_PROCESS.load(Relaxed), LAST_TIME.load(Relaxed));
    (process != 0).then_some(Record::Inherited { process, until })
}

/// Records `object` if it is a program. Binaries are of use only if they are Sluice's own.
pub fn created(output: &mut Output, handle: Handle, object: Object<'_>, is_on_sluice: bool) {
    let program = handle as u64;
    match object {
        Object::Source(pieces) => {
            record(output, Definition::Source { program, text: &pieces.concat() });
        }
        Object::Binary(bytes) => {
            let (hash, bytes) = (hash(bytes), if is_on_sluice { bytes } else { &[] });
            record(output, Definition::Binary { program, hash, bytes });
        }
        Object::Linked { inputs } => {
            let inputs = inputs.iter().map(|&input| input as u64).collect();
            record(output, Definition::Linked { program, inputs });
        }
        _ => {}
    }
}

/// The definition that `change` makes, if it concerns a program.
pub fn of_change(handle: Handle, change: Change<'_>) -> Option<Definition<'_>> {
    let program = handle as u64;
    match change {
        Change::Built { options, headers } => Some(Definition::Built {
            program,
            options,
            headers: headers.iter().map(|(name, header)| (name.clone(), *header as u64)).collect(),
            directory: std::env::current_dir().unwrap_or_default().into(),
        }),
        Change::Exported(binary) => Some(Definition::Exported { program, hash: hash(binary) }),
        Change::Argument { .. } | Change::SvmFreed => None,
    }
}

fn hash(binary: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(binary)
}
