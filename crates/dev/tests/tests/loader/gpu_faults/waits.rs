//! Tests of a kernel that waits for the host to enlarge the *store*: the GPU memory, counted in
//! *cells*, that holds pending child kernels.
//!
//! They run over the *stand-in*, an imitation of NVIDIA's driver library that needs no GPU. Its
//! kernels wait while their *gate*, an `int` on the host, is 0. Its kernel `parent` asks for
//! `cells_wanted` cells.

use std::sync::atomic::Ordering::SeqCst;

use sluice_tests::{Cl, Devices, test};

use super::{Fixture, StandIn, gate, over_the_stand_in, word};

/// Far more than a new store has.
const CELLS: usize = 200_000;

test!(grow_the_store.subprocess().limit_seconds(60));
fn grow_the_store(cl: &Cl) {
    let fixture = Fixture::new(cl);
    // This makes the launch that runs the children block until the parent has ended, as it does
    // when NVIDIA's driver must enlarge the threads' stacks.
    word(c"is_stack_short").store(1, SeqCst);
    word(c"cells_wanted").store(CELLS, SeqCst);
    fixture.launch("parent", gate(1)).wait();
    assert!(word(c"mapped_bytes").load(SeqCst) > CELLS * 100);

    // This one is launched by the thread that sees its predecessor end, while no thread waits.
    word(c"cells_wanted").store(8 * CELLS, SeqCst);
    let first = gate(0);
    fixture.launch("third", first);
    let ended = fixture.launch("parent", gate(1)).notice(0);
    first.store(1, SeqCst);
    // It would fail if it had not been given its cells.
    assert_eq!(ended.recv(), Ok(0));
}

test!(the_store_grows_while_a_launch_blocks.only(Devices::Cpu));
fn the_store_grows_while_a_launch_blocks(_: &Cl) {
    StandIn::new().run(grow_the_store, &[]);
}

test!(grow_the_store_once.subprocess().limit_seconds(60));
fn grow_the_store_once(cl: &Cl) {
    let fixture = Fixture::new(cl);
    word(c"cells_wanted").store(CELLS, SeqCst);
    fixture.launch("parent", gate(1)).wait();
    assert!(word(c"mapped_bytes").load(SeqCst) > CELLS * 100);
}

test!(the_store_grows_while_every_launch_blocks.only(Devices::Cpu));
fn the_store_grows_while_every_launch_blocks(_: &Cl) {
    StandIn::new().run(grow_the_store_once, &[("CUDA_LAUNCH_BLOCKING", "1")]);
}

over_the_stand_in!(a_store_that_cannot_grow_fails_only_its_launch, want_too_much);
fn want_too_much(cl: &Cl) {
    let fixture = Fixture::new(cl);
    word(c"cells_wanted").store(1 << 27, SeqCst);
    assert!(fixture.launch("parent", gate(1)).wait_for_failure() < 0);
    word(c"cells_wanted").store(CELLS, SeqCst);
    fixture.launch("parent", gate(1)).wait();
}
