//! Tests of which bytes a write takes to the GPU. They run over the *stand-in*, an imitation of
//! NVIDIA's driver library that needs no GPU. Its kernels wait while their *gate*, an `int` on the
//! host, is 0.

use std::sync::atomic::Ordering::SeqCst;

use sluice_tests::{Cl, Devices, Host, test};

use super::{Fixture, StandIn, gate, over_the_stand_in};

over_the_stand_in!(a_small_write_takes_its_bytes_though_it_is_held_back, refill_behind_a_kernel);
fn refill_behind_a_kernel(cl: &Cl) {
    // This many are more than the GPU is given at once.
    const WRITES: i32 = 1000;
    let (fixture, busy) = (Fixture::new(cl), gate(0));
    let (all, source) = (cl.zeroed::<i32>(WRITES as usize), Host::new([0]));
    fixture.launch("first", busy);
    for round in 0..WRITES {
        source.set(&[round]);
        fixture.gpu.write(&all, round as usize, source, &[]);
    }
    busy.store(1, SeqCst);
    assert_eq!(fixture.gpu.fetch(&all), Ok(Vec::from_iter(0..WRITES)));
}

over_the_stand_in!(the_gpu_gets_what_was_written_to_a_read_only_buffer, write_to_read_only);
fn write_to_read_only(cl: &Cl) {
    crate::sharing::a_kernel_can_write_to_a_buffer_that_was_made_read_only(cl);
}
