//! Runs the GPU's runtime for child kernels on a simulated GPU, in seeded random interleavings.
//!
//! A *child kernel* is one that another kernel enqueues. The simulation and its scenarios are one C
//! program, and each test runs the scenario of its name with several seeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const SEEDS: u32 = 4;

static SCENARIOS: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gpu_runtime");
    let status = Command::new("clang-22")
        .args(["-O1", "-g", "-Wall", "-Werror", "-fno-strict-aliasing"])
        .args(["-I", env!("OUT_DIR"), "tests/gpu_runtime/scenarios.c", "-o"])
        .arg(&program)
        .status()
        .expect("`clang-22` runs");
    assert!(status.success(), "the simulation does not compile");
    program
});

macro_rules! scenarios {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            for seed in 0..SEEDS {
                let mut command = Command::new(&*SCENARIOS);
                let output = command.args([stringify!($name), &seed.to_string()]).output().unwrap();
                let said = String::from_utf8_lossy(&output.stdout);
                assert!(output.status.success(), "seed {seed}: {}: {said}", output.status);
            }
        }
    )*};
}

scenarios!(
    random_trees,
    random_trees_in_parts,
    large_trees_run_depth_first,
    deep_branches_take_turns,
    a_large_parent_runs_in_parts,
    chains_repeat_their_plan,
    memory_is_reused,
    runaways_fail,
    a_stopped_host_fails_nothing,
    sub_groups_end_together,
    user_events_decide,
    stale_handles_are_harmless,
    times_cover_descendants,
    deep_branches_with_continuations,
    a_long_spine_with_many_leaves,
    a_skewed_quicksort,
    leaves_that_suddenly_fan_out,
    a_few_rows_that_fan_out_among_many,
    a_loop_that_makes_and_releases_events,
    reused_events_are_told_apart,
    random_trees_past_the_cap,
    runaways_fail_before_the_reserve_is_spent,
    forks_and_joins,
    gates_wait_for_suspended_items,
    yielding_lets_the_backlog_run,
    stashes_come_back_and_are_freed,
    waits_fail_or_are_stuck
);
