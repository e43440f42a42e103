//! Tests of Sluice in MPI jobs, under Debian's Open MPI and on a single host.
//!
//! `Examples` is a temporary copy of `examples/`. The job is its `mpi/life`, Conway's Game of Life.
//! `sluice check` finds mistakes in a program's use of OpenCL, `sluice trace` writes a timeline for
//! each rank, and `sluice merge` joins those.

mod reports;
mod sharing;

use std::process::Command;

use crate::{Examples, expect_status, number_after};

/// No network but loopback, no `ssh`, and no complaint of root, of few cores or of a container.
const OPEN_MPI: [(&str, &str); 9] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_plm", "isolated"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
];

impl Examples {
    fn with_life() -> Self {
        let examples = Self::copy();
        let mut make = examples.command("make");
        let made = expect_status(0, make.args(["--always-make", "--directory", "mpi"]));
        assert_eq!(made.errors, "");
        examples
    }

    /// `mpirun` with these options, still to be given a program.
    fn launcher(&self, options: &str) -> Command {
        let mut command = self.command("mpirun");
        command.envs(OPEN_MPI).args(options.split(' '));
        // Jobs that share this directory race to make and remove it.
        command.env("OMPI_MCA_orte_tmpdir_base", self.path(""));
        command
    }

    fn mpirun(&self, options: &str, sluice: &[&str]) -> Command {
        let mut command = self.launcher(options);
        command.arg(sluice_tests::sluice_path()).args(sluice);
        command
    }
}

/// How many cells are alive after `steps`.
fn population(steps: usize) -> usize {
    const SIDE: usize = 1024;
    let seed = |place: u32| place.wrapping_mul(place).wrapping_mul(2654435761) >> 30 == 0;
    let mut cells = Vec::from_iter((0..(SIDE * SIDE) as u32).map(seed));
    for _ in 0..steps {
        let mut around = vec![0_u8; cells.len()];
        for place in (0..cells.len()).filter(|&place| cells[place]) {
            for y in [SIDE - 1, 0, 1].map(|down| (place / SIDE + down) % SIDE) {
                for x in [SIDE - 1, 0, 1].map(|right| (place + right) % SIDE) {
                    around[y * SIDE + x] += 1;
                }
            }
        }
        // A living cell has counted itself.
        cells =
            cells.iter().zip(around).map(|(&was, count)| count == 3 || was && count == 4).collect();
    }
    cells.into_iter().filter(|&cell| cell).count()
}

#[test]
fn any_number_of_ranks_play_the_same_game() {
    let (examples, expected) = (Examples::with_life(), population(5));
    for ranks in [1, 2, 5] {
        let mut job = examples.mpirun(&format!("-n {ranks} --wdir mpi"), &["run", "./life", "5"]);
        let out = expect_status(0, &mut job).out;
        assert_eq!(number_after::<usize>("after 5 steps, ", &out), expected);
        assert_eq!(out.lines().count(), ranks + 1, "{out}");
    }
}

#[test]
fn the_game_has_no_mistakes_and_its_timelines_merge() {
    let examples = Examples::with_life();
    let run =
        |tool| expect_status(0, &mut examples.mpirun("-n 2 --wdir mpi", &[tool, "./life", "3"]));
    let errors = run("check").errors;
    let mut lines = crate::verdict(&errors);
    lines.sort();
    assert_eq!(lines, [0, 1].map(|rank| format!("[rank {rank}] sluice: no mistakes found")));

    run("trace");
    let files = ["mpi/sluice-trace.rank0.json", "mpi/sluice-trace.rank1.json"];
    expect_status(0, examples.sluice(&["merge"]).args(files));
    let merged = std::fs::read_to_string(examples.path("sluice-trace.json")).unwrap();
    assert_eq!(merged.matches(r#""name":"inside","cat":"kernel""#).count(), 6);
    assert!(merged.contains(r#""name":"rank 0 on "#) && merged.contains(r#""name":"rank 1 on "#));
}
