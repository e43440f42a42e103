//! The variables in which launchers, such as `mpirun` and `srun`, tell a process its MPI rank.

use crate::Rank;

/// Each launcher's names for a [`Rank`]'s fields, in their order.
const NAMES: [[&str; 4]; 3] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    // Hydra, which is the `mpiexec` of MPICH, Intel MPI and MVAPICH.
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    // MVAPICH2's `mpirun_rsh`.
    [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ],
];

/// The rank of a process that has these variables, unless it runs alone. A `Rank` is its index
/// among the job's processes and their count, then the same two for its own machine.
pub fn rank(variable: impl Fn(&str) -> Option<String>) -> Option<Rank> {
    let number = |name| variable(name)?.parse().ok();
    let read = |[index, count, local_index]: [_; 3], local_count| {
        let (index, count, local_index) = (number(index)?, number(count)?, number(local_index)?);
        Some(Rank { index, count, local_index, local_count })
    };
    // Slurm gives a batch script a task's number too, but only `srun` sets the `SLURM_STEP_`
    // variables.
    let slurm = || {
        let here = tasks_on(number("SLURM_NODEID")?, &variable("SLURM_STEP_TASKS_PER_NODE")?)?;
        read(["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"], here)
    };
    // Slurm comes last: the other launchers start their daemons with `srun`, and ranks inherit
    // those daemons' variables.
    let rank = NAMES.iter().find_map(|&[names @ .., here]| read(names, number(here)?));
    rank.or_else(slurm).filter(|it| it.count > it.index.max(1) && it.local_count > it.local_index)
}

/// How many tasks Slurm runs on `node`, from a list such as `2(x3),1`, where three nodes have two
/// tasks each and a fourth has one.
fn tasks_on(mut node: usize, list: &str) -> Option<usize> {
    for item in list.split(',') {
        let (tasks, nodes) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(further) => node = further,
            None => return tasks.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 \
                            OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4";
    const DAEMON: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 SLURM_NODEID=1 \
                          SLURM_STEP_TASKS_PER_NODE=1(x2)";

    fn read(variables: &str) -> Option<Rank> {
        let value = |it: &str, name: &str| Some(it.strip_prefix(name)?.strip_prefix('=')?.into());
        rank(|name| variables.split(' ').find_map(|it| value(it, name)))
    }

    #[test]
    fn each_launcher_is_understood() {
        for variables in [
            OPEN_MPI,
            "PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4",
            "MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_SIZE=8 MV2_COMM_WORLD_LOCAL_RANK=1 \
             MV2_COMM_WORLD_LOCAL_SIZE=4",
            "PMI_RANK=5 PMI_SIZE=8 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 \
             SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x2),4",
            &format!("{DAEMON} {OPEN_MPI}"),
        ] {
            let expected = Rank { index: 5, count: 8, local_index: 1, local_count: 4 };
            assert_eq!(read(variables), Some(expected), "{variables}");
        }
    }

    #[test]
    fn a_lone_process_a_batch_script_and_nonsense_have_no_rank() {
        for variables in [
            "",
            &format!("{DAEMON} PMI_RANK=0 PMI_SIZE=1 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1"),
            "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=4",
            &OPEN_MPI.replace("=4", "=0"),
            &OPEN_MPI.replace("=5", "=8"),
            &OPEN_MPI.replace("=1", "=-1"),
        ] {
            assert_eq!(read(variables), None, "{variables}");
        }
    }

    #[test]
    fn slurms_list_gives_each_nodes_tasks() {
        let tasks = [0, 1, 2, 3, 4, 5].map(|node| tasks_on(node, "7,2(x3),1"));
        assert_eq!(tasks, [Some(7), Some(2), Some(2), Some(2), Some(1), None]);
    }
}
