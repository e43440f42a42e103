//! Tests that Sluice gives the CUDA driver's memory back, and reuses what it keeps. They run over
//! the *stand-in*, an imitation of NVIDIA's driver library that needs no GPU. That counts what is
//! allocated, in variables that `word` finds by name.

use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use sluice_abi::print::PRINT_WORDS;
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Queue, call, test};

use super::each_call::work;
use super::{Fixture, StandIn, gate, over_the_stand_in, word};
use crate::waiting::wait_until;

const HELD: [&CStr; 7] = [
    c"live_contexts",
    c"live_pools",
    c"live_graphs",
    c"pinned_bytes",
    c"pooled_bytes",
    c"mapped_bytes",
    c"reserved_bytes",
];

fn release(cl: &Cl) {
    assert_eq!(call!(clReleaseCommandQueue(cl.queue.0)), CL_SUCCESS);
    assert_eq!(call!(clReleaseContext(cl.context)), CL_SUCCESS);
}

/// The thread that ended the last command may be the one that lets go of the context.
fn await_nothing_held() {
    wait_until(|| HELD.iter().all(|name| word(name).load(SeqCst) == 0));
}

over_the_stand_in!(all_memory_goes_back_with_the_last_context, use_several_contexts);
fn use_several_contexts(first: &Cl) {
    assert_eq!(work(first), Ok(()));
    release(first);
    await_nothing_held();
    for _ in 0..3 {
        let [one, other] = [(); 2].map(|()| Cl::open(Devices::Both));
        assert_eq!(work(&one), Ok(()));
        release(&one);
        assert_eq!(work(&other), Ok(()));
        let small = call!(clSVMAlloc(other.context, 0, 100, 0));
        call!(clSVMFree(other.context, small));
        assert_eq!(word(c"live_contexts").load(SeqCst), 1);
        release(&other);
        await_nothing_held();
        std::mem::forget([one, other]);
    }
    // Its queue has been released, so `first` must not be dropped.
    std::process::exit(0);
}

over_the_stand_in!(contexts_come_and_go_on_several_threads, race_contexts);
fn race_contexts(first: &Cl) {
    release(first);
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                for round in 0..40 {
                    let cl = Cl::open(Devices::Both);
                    assert_eq!(cl.read(&cl.buffer(&[round; 9])), [round; 9]);
                    // The last of these is still pending when its context is released.
                    cl.queue.fill(&cl.zeroed::<i32>(9), 0..9, &[round], &[]);
                    release(&cl);
                    std::mem::forget(cl);
                    // Varied pauses leave moments at which no thread has a context.
                    thread::sleep(Duration::from_millis(round as u64 % 5));
                }
            });
        }
    });
    await_nothing_held();
    std::process::exit(0);
}

over_the_stand_in!(launches_that_print_share_a_few_buffers, print_on_many_queues);
fn print_on_many_queues(cl: &Cl) {
    let (fixture, slow) = (Fixture::new(cl), gate(0));
    let queues = Vec::from_iter((0..100).map(|_| cl.queue_on(cl.devices[0], 0)));
    let kernel = fixture.kernel("third", slow);
    let launches = Vec::from_iter(queues.iter().map(|queue| queue.launch(&kernel, 1, &[])));
    fixture.launch("first", gate(1)).wait();
    slow.store(1, SeqCst);
    launches.iter().for_each(|launch| assert_eq!(launch.notice(CL_COMPLETE).recv(), Ok(0)));
    queues.iter().for_each(Queue::finish);
    assert!(word(c"pinned_bytes").load(SeqCst) < 9 * 8 * PRINT_WORDS as usize);
}
