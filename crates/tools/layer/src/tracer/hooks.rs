//! The *hooks* through which Sluice's own driver tells the tracer what no OpenCL call shows: when a
//! command ends, which code it runs, and the *children* that its kernel enqueues on the device.
//! Each appends to the *journal*, the file of this process's records.

use sluice_abi::observe::{Observer, Slice};
use sluice_os::lock;
use sluice_record::trace::{Child, ChildCounts, CommandId, Definition, Record, Times};

use super::{Tracer, definitions};

pub const HOOKS: Observer = Observer {
    loaded: Some(loaded),
    dispatched: Some(dispatched),
    ended: Some(ended),
    counts: Some(counts),
    slice: Some(slice),
    pending: Some(pending),
    ..crate::observer::NO_HOOKS
};

/// A sample of how many child kernels of a launch are pending.
extern "C" fn pending(command: u64, time: u64, count: u64) {
    Tracer::get().state().output.append(&Record::Pending { command, time, count });
}

/// A child kernel has run, over this span of time.
unsafe extern "C" fn slice(slice: *const Slice) {
    // SAFETY: the driver lends a slice and its name for the call.
    let (Slice { command, id, parent, enqueued, started, ended, items, thread, .. }, name) =
        unsafe { (*slice, std::slice::from_raw_parts((*slice).name, (*slice).name_length)) };
    let mut state = Tracer::get().state();
    let (name, thread) = (state.name(&String::from_utf8_lossy(name)), thread as u32);
    let child = Child { command, id, parent, enqueued, started, ended, items, thread, name };
    state.output.append(&Record::Child(child));
}

/// A command has ended. The `stamps` are when it was queued, started and ended.
extern "C" fn ended(id: CommandId, status: i32, stamps: &[u64; 3]) {
    let stamps = (status == opencl_sys::CL_COMPLETE).then_some(*stamps);
    lock(&Tracer::get().ends.0).append(&Record::Times(Times { id, status, stamps }));
}

/// How many children a launch had, and the most that were pending at once.
extern "C" fn counts(id: CommandId, total: u64, peak: u64) {
    lock(&Tracer::get().ends.0).append(&Record::ChildCounts(ChildCounts { id, total, peak }));
}

/// The driver has loaded some code, which it will call `module`.
unsafe extern "C" fn loaded(module: u64, code: *const u8, length: usize) {
    // SAFETY: the driver lends the bytes for the call.
    let bytes = unsafe { std::slice::from_raw_parts(code, length) };
    if let Ok(code) = postcard::from_bytes(bytes) {
        let definition = Definition::Loaded { module, code };
        definitions::record(&mut Tracer::get().state().output, definition);
    }
}

/// A launch is about to run `module`.
extern "C" fn dispatched(command: CommandId, module: u64, &local_size: &[u32; 3]) {
    Tracer::get().state().output.append(&Record::Dispatched { command, module, local_size });
}
