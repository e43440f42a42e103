//! Tests that `sluice check` and `sluice trace` make each rank's report, although `mpirun` ends a
//! job once one rank fails.
//!
//! `sluice check` reports *findings*, mistakes in a program's use of OpenCL, and exits with 66 if
//! there are any. `sluice trace` writes a timeline, and `sluice merge` joins those of several
//! ranks. `Examples` is a temporary copy of `examples/`. Its `mpirun` takes the options of
//! `mpirun`, then the arguments of `sluice`.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::{Examples, expect_status};

#[test]
fn a_rank_with_findings_lets_a_slower_one_finish() {
    let examples = Examples::with("search");
    // Once rank 0 has its report, rank 1 stays busy for longer than `mpirun` would let it live if
    // rank 0 had exited. Nothing happens in that time that could be waited for.
    let script = "if [ $OMPI_COMM_WORLD_RANK = 1 ]; then
                    until [ -s found.rank0.json ]; do sleep 0.1; done; sleep 4
                  fi; exec ./search search_wrong.cl";
    let mut job = examples.mpirun("-n 2", &["check", "--json", "found.json", "sh", "-c", script]);
    let errors = expect_status(66, &mut job).errors;
    for rank in [0, 1] {
        assert!(errors.contains(&format!("[rank {rank}] sluice: 2 mistakes found\n")), "{errors}");
        let json = fs::read_to_string(examples.path(&format!("found.rank{rank}.json"))).unwrap();
        assert_eq!(json.matches("\"kind\"").count(), 2, "{json}");
    }
}

#[test]
fn a_rank_that_is_killed_outright_still_gets_its_file() {
    let examples = Examples::with("search");
    // Rank 1 ignores `SIGTERM`, and sleeps until `mpirun` kills it.
    let script = "./search; if [ $OMPI_COMM_WORLD_RANK = 1 ]; then
                    trap '' TERM; touch stuck; exec sleep 200
                  fi; until [ -e stuck ]; do sleep 0.1; done; exit 3";
    expect_status(3, &mut examples.mpirun("-n 2", &["trace", "sh", "-c", script]));

    // The file may be written just after `mpirun` has ended, so this polls for it.
    let mut merge =
        examples.sluice(&["merge", "sluice-trace.rank0.json", "sluice-trace.rank1.json"]);
    let start = Instant::now();
    while !merge.output().unwrap().status.success() {
        assert!(start.elapsed() < Duration::from_secs(60), "{:?}", merge.output());
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn a_deadlock_is_found_in_spite_of_mpis_own_threads() {
    let examples = Examples::copy();
    fs::write(examples.path("stuck.c"), include_str!("stuck.c")).unwrap();
    expect_status(0, examples.command("mpicc").args(["-g", "stuck.c", "-lOpenCL", "-o", "stuck"]));
    let errors = expect_status(66, &mut examples.mpirun("-n 2", &["check", "./stuck"])).errors;
    assert!(
        errors.contains("[rank 1] error[deadlock]") && errors.contains("stuck.c:14"),
        "{errors}"
    );
}
