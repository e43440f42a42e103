//! Runs seeded random dependency graphs of commands, and compares the results with a model that
//! runs them one at a time. `sluice_tests::random` makes and checks them.

use sluice_tests::random::Graphs;
use sluice_tests::{Cl, Devices, setting, test};

test!(match_the_serial_model);
test!(match_the_serial_model.only(Devices::Both));
fn match_the_serial_model(cl: &Cl) {
    let graphs = Graphs::new(cl, 31);
    (0..80).for_each(|seed| graphs.check(seed));
}

test!(match_it_on_one_thread.only(Devices::Cpu).with(&[(setting::THREADS, "1")]));
fn match_it_on_one_thread(cl: &Cl) {
    match_the_serial_model(cl);
}

test!(match_it_on_many_threads.only(Devices::Cpu).with(&[(setting::THREADS, "12")]));
fn match_it_on_many_threads(cl: &Cl) {
    match_the_serial_model(cl);
}
