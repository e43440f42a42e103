//! Which processors share a memory node or a cache, as Linux tells it.

use std::fs;
use std::path::Path;

const PROCESSORS: &str = "/sys/devices/system/cpu";

/// Something that processors may share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shared {
    /// A NUMA node.
    Node,
    /// The data cache of this level.
    Cache(u32),
}

impl Shared {
    /// Sorts `processors` into groups that share one, unless the machine has no such thing.
    pub fn groups(self, processors: &[usize]) -> Option<Vec<Vec<usize>>> {
        self.groups_under(Path::new(PROCESSORS), processors)
    }

    fn groups_under(self, root: &Path, processors: &[usize]) -> Option<Vec<Vec<usize>>> {
        let mut groups: Vec<(String, Vec<usize>)> = Vec::new();
        for &processor in processors {
            let name = self.name(&root.join(format!("cpu{processor}")))?;
            match groups.iter_mut().find(|(known, _)| *known == name) {
                Some((_, group)) => group.push(processor),
                None => groups.push((name, vec![processor])),
            }
        }
        Some(groups.into_iter().map(|(_, group)| group).collect())
    }

    /// A text that is the same for the processors that share it.
    fn name(self, processor: &Path) -> Option<String> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let Self::Cache(level) = self else {
            let mut names = entries(processor).flat_map(|entry| entry.file_name().into_string());
            return names.find(|name| name.starts_with("node"));
        };
        entries(&processor.join("cache")).find_map(|cache| {
            let read = |name| fs::read_to_string(cache.path().join(name)).ok();
            let is_wanted =
                read("level")?.trim().parse() == Ok(level) && read("type")?.trim() != "Instruction";
            read("shared_cpu_list").filter(|_| is_wanted)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processors_are_grouped_by_what_they_share() {
        // Two nodes, each of two cores with two threads, numbered as Linux numbers them.
        let root = tempfile::tempdir().unwrap();
        for processor in 0..8 {
            let (folder, core) = (root.path().join(format!("cpu{processor}")), processor % 4);
            fs::create_dir_all(folder.join(format!("node{}", core / 2))).unwrap();
            let caches = [("Instruction", "0-7".into()), ("Data", format!("{core},{}", core + 4))];
            for (index, (kind, sharers)) in caches.iter().enumerate() {
                let cache = folder.join(format!("cache/index{index}"));
                fs::create_dir_all(&cache).unwrap();
                for (name, text) in [("level", "1"), ("type", kind), ("shared_cpu_list", sharers)] {
                    fs::write(cache.join(name), format!("{text}\n")).unwrap();
                }
            }
        }
        let groups = |shared: Shared| shared.groups_under(root.path(), &[0, 1, 2, 4, 7]);
        assert_eq!(groups(Shared::Node), Some(vec![vec![0, 1, 4], vec![2, 7]]));
        assert_eq!(groups(Shared::Cache(1)), Some(vec![vec![0, 4], vec![1], vec![2], vec![7]]));
        assert_eq!(groups(Shared::Cache(2)), None);
    }
}
