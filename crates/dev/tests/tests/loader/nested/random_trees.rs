//! Runs seeded random trees of child kernels, and checks that each ran in an order that its events
//! and flags allow. `sluice_tests::random` makes and checks them.

use sluice_tests::random::Trees;
use sluice_tests::{Cl, Devices, setting, test};

test!(run_in_an_allowed_order);
fn run_in_an_allowed_order(cl: &Cl) {
    let trees = Trees::new(cl);
    for seed in 0..100 {
        trees.check(seed);
    }
}

test!(do_so_on_one_thread.only(Devices::Cpu).with(&[(setting::THREADS, "1")]));
fn do_so_on_one_thread(cl: &Cl) {
    run_in_an_allowed_order(cl);
}

test!(do_so_on_many_threads.only(Devices::Cpu).with(&[(setting::THREADS, "12")]));
fn do_so_on_many_threads(cl: &Cl) {
    run_in_an_allowed_order(cl);
}
