//! A few seconds of the soak test: random work from many threads, which aborts on a wrong result or
//! a hang. Finding leaks needs a longer run.

use std::time::Duration;

use sluice_tests::{Cl, Devices, soak, test};

test!(eight_threads_get_no_wrong_result.limit_seconds(300));
test!(eight_threads_get_no_wrong_result.limit_seconds(300).only(Devices::Both));
fn eight_threads_get_no_wrong_result(cl: &Cl) {
    soak::run(cl, Duration::from_secs(3), 0);
}
