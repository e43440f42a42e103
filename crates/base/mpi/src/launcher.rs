//! Finds the launcher, which is the process that started this machine's MPI ranks, and those ranks.
//!
//! It walks the tree of processes under Linux's `/proc`, and tells each one's rank from the
//! variables that it was started with.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::{Rank, environment};

/// `mpirun`, or the daemon that acts for it or for `srun` on this machine.
pub struct Launcher {
    pub(crate) process: u32,
}

impl Launcher {
    /// The nearest ancestor whose variables do not give this process's `rank`. That skips any
    /// wrapper script, which has the same variables.
    pub fn find(rank: Rank) -> Option<Self> {
        let parent = std::os::unix::process::parent_id();
        let mut ancestors = std::iter::successors(Some(parent), |&process| parent_of(process));
        // The parent is 0 if it is outside this process's container.
        let process = ancestors.find(|&it| rank_of(it) != Some(rank)).filter(|&it| it != 0)?;
        Some(Self { process })
    }

    /// A directory that all its ranks see, and no other job's.
    pub fn directory(&self) -> PathBuf {
        directory(self.process)
    }

    /// The first process of each rank that has started and not ended, by its local index, which is
    /// its number among this machine's ranks.
    pub(crate) fn ranks(&self) -> BTreeMap<usize, u32> {
        let threads = fs::read_dir(self.directory().join("task")).into_iter().flatten().flatten();
        let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
        let lists = Vec::from_iter(lists).join(" ");
        let children = lists.split_whitespace().flat_map(str::parse);
        children.filter_map(|child| Some((rank_of(child)?.local_index, child))).collect()
    }
}

fn directory(process: u32) -> PathBuf {
    format!("/proc/{process}").into()
}

fn parent_of(process: u32) -> Option<u32> {
    let status = fs::read(directory(process).join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

fn rank_of(process: u32) -> Option<Rank> {
    let variables = fs::read(directory(process).join("environ")).ok()?;
    let variables = String::from_utf8_lossy(&variables);
    environment::rank(|name| {
        let mut all = variables.split('\0');
        all.find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn its_children_are_known_by_their_variables() {
        let children = [Some("2"), None, Some("0")].map(|index| {
            let mut command = Command::new("sh");
            command.args(["-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
            command.envs([("PMI_RANK", "4"), ("PMI_SIZE", "6"), ("MPI_LOCALNRANKS", "3")]);
            let mut child = command.envs(index.map(|it| ("MPI_LOCALRANKID", it))).spawn().unwrap();
            child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
            child
        });
        let launcher = Launcher { process: std::process::id() };
        assert_eq!(launcher.ranks(), [(0, children[2].id()), (2, children[0].id())].into());
        assert_eq!(parent_of(children[0].id()), Some(launcher.process));
        children.into_iter().for_each(|mut child| drop(child.wait()));
    }
}
