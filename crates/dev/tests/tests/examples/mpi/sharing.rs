//! Tests that the MPI ranks of one machine share its cores, its GPUs and its compiler's work. The
//! job is the example of the Game of Life.
//!
//! `Examples` is a temporary copy of `examples/`. Its `launcher` makes an `mpirun` command, and its
//! `mpirun` one whose ranks run `sluice` with the given arguments.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::{Examples, expect_status, number_after};

/// A job, still to be given a program, for which the loader finds `driver` by itself.
fn without_sluice_run(examples: &Examples, ranks: usize, driver: &Path) -> Command {
    let mut job = examples.launcher(&format!("-n {ranks} --wdir mpi"));
    job.env("OCL_ICD_VENDORS", driver).env("OCL_ICD_FILENAMES", driver);
    job
}

/// How many threads each rank of the game has. The game's argument is its number of steps. Each
/// rank prints "rank R has N rows, and T of the compute units of ...", where T is its threads.
fn threads(job: &mut Command) -> Vec<usize> {
    let out = expect_status(0, job.args(["./life", "0"]).env("SLUICE_DEVICE", "cpu")).out;
    out.lines().filter(|line| line.starts_with("rank")).map(|it| number_after("and ", it)).collect()
}

#[test]
fn the_cores_are_not_oversubscribed_however_ranks_are_bound() {
    let examples = Examples::with_life();
    let cores = std::thread::available_parallelism().unwrap().get();
    let job = |options: &str| examples.mpirun(&format!("--wdir mpi {options}"), &["run"]);
    for ranks in [1, 2, 3] {
        assert_eq!(threads(&mut job(&format!("-n {ranks}"))), vec![(cores / ranks).max(1); ranks]);
    }
    // `mpirun` may bind ranks to processors that its own affinity leaves out.
    let all = expect_status(
        0,
        examples.command("taskset").args(["-c", "0-1023", "nproc"]).env_remove("OMP_NUM_THREADS"),
    )
    .out;
    let all: usize = number_after("", &all);
    for level in ["core", "socket"] {
        let each =
            threads(&mut job(&format!("-n 2 --bind-to {level}:overload-allowed,if-supported")));
        assert!(each.len() == 2 && each.iter().sum::<usize>() <= all.max(2), "{each:?}");
    }
    assert_eq!(threads(job("-n 2").env("SLUICE_THREADS", "7")), [7, 7]);

    let driver = sluice_tests::sluice_path().with_file_name("libsluice_icd.so");
    assert_eq!(threads(&mut without_sluice_run(&examples, 2, &driver)), [(cores / 2).max(1); 2]);
}

#[test]
fn the_gpus_are_dealt_round_the_ranks() {
    let examples = Examples::copy();
    // This is a mock of NVIDIA's `libcuda`, which lists as many GPUs as `STAND_IN_GPUS` says.
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/../../devices/cuda/tests/stand_in/driver");
    let build = r#"cc -shared -fPIC -pthread "$0"/*.c -o libcuda.so.1"#;
    expect_status(0, examples.command("sh").args(["-c", build, sources]));

    // A line for each rank, with the numbers of the GPUs that it sees.
    let hands = |ranks: usize, setting| {
        let list = "echo $OMPI_COMM_WORLD_RANK: $(clinfo --list | sed -n 's/.*Stand-in //p')";
        let mut job = examples.mpirun(&format!("-n {ranks}"), &["run", "sh", "-c", list]);
        job.env("LD_LIBRARY_PATH", examples.path("")).env("STAND_IN_GPUS", "3");
        let out = expect_status(0, job.env("SLUICE_RANK_GPUS", setting)).out;
        let mut lines = Vec::from_iter(out.lines().map(String::from));
        lines.sort();
        lines
    };
    assert_eq!(hands(2, ""), ["0: 0 2", "1: 1"]);
    assert_eq!(hands(4, ""), ["0: 0", "1: 1", "2: 2", "3: 0"]);
    assert_eq!(hands(2, "all"), ["0: 0 1 2", "1: 0 1 2"]);
}

#[test]
fn four_ranks_compile_nothing_twice() {
    let examples = Examples::with_life();
    let built = |name: &str| sluice_tests::sluice_path().with_file_name(name);
    // The driver uses the compiler that lies beside it. This script sleeps, so that all ranks ask
    // for the build before it is cached.
    fs::copy(built("libsluice_icd.so"), examples.path("libsluice_icd.so")).unwrap();
    let slow = examples.path("sluice-compiler");
    fs::write(&slow, "#!/bin/sh\nsleep 1\nexec \"$0.real\" \"$@\"\n").unwrap();
    fs::set_permissions(&slow, Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(built("sluice-compiler"), slow.with_extension("real")).unwrap();

    let mut job = without_sluice_run(&examples, 4, &examples.path("libsluice_icd.so"));
    job.args(["./life", "1"]).env("SLUICE_CACHE_DIR", examples.path("new cache"));
    let log = expect_status(0, job.env("SLUICE_LOG", "info")).errors;
    let files = fs::read_dir(examples.path("new cache")).unwrap().flatten();
    let entries = files.filter(|file| file.path().extension().is_some_and(|it| it == "build"));
    let compilations = log.matches("compiling ").count();
    assert!(compilations > 0 && compilations == entries.count(), "{log}");
}
