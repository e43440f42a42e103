//! The tests of Sluice as programs see it, through the ICD loader. The crate `sluice_tests` is
//! their harness, and says how to add one.
//!
//! `format_1` runs program binaries in the first version of Sluice's format. `observed` tests what
//! the driver tells a tool such as `sluice check`. `specialised_entries` tests the faster versions
//! of a GPU kernel that suit only some launches.

// The harness registers each test with a macro of the crate `inventory`, which expands here.
#![allow(unexpected_cfgs, reason = "`inventory` names systems that this compiler does not know")]

mod alignment;
mod arguments;
mod barriers;
mod build_limits;
mod builtins;
mod cache;
mod callbacks;
mod containers;
mod costs;
mod cpu_threads;
mod debugging;
mod denormals;
mod division;
mod exhaustion;
mod exit;
mod failure;
mod fork;
mod format_1;
mod gpu_faults;
mod groups;
mod growth;
mod hosts;
mod images;
mod kernels;
mod large_launches;
mod launches;
mod log;
mod long_vectors;
mod native;
mod nested;
mod notifications;
mod observed;
mod options;
mod pipes;
mod profiling;
mod program_variables;
mod programs;
mod queries;
mod queues;
mod random_graphs;
mod random_kernels;
mod sharing;
mod small_writes;
mod soak;
mod specialised_entries;
mod sub_devices;
mod svm;
mod tiles;
mod transfers;
mod undefined;
mod variants;
mod waiting;
mod waits;
mod work_items;

fn main() -> std::process::ExitCode {
    sluice_tests::main()
}
