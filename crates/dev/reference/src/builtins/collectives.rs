//! The reference interpreter's work-group and sub-group functions: votes, shuffles, reductions and
//! scans. Work-items run in lockstep, so each function has all of its operands at once.
//!
//! A *team* is the work-group, sub-group or cluster over which a function works. It is always a run
//! of consecutive local linear ids.
//!
//! A `Value` holds the bits of each vector component (`at`) for each work-item (`item`) of the
//! group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items.

use super::Builtins;
use super::numbers::combine;
use crate::memory::UNDEFINED;
use crate::types::{INT, Kind, Scalar, Type, UINT};
use crate::value::Value;

/// The functions that all of a team must reach together, by how their names start.
const UNIFORM: [&str; 6] = ["all", "any", "barrier", "broadcast", "reduce", "scan"];

impl Builtins<'_> {
    /// `name` lacks its `work_group_` or `sub_group_`, and a full team has `size` work-items.
    pub(super) fn collective(&self, name: &str, size: usize, arguments: &[Value]) -> Value {
        if UNIFORM.iter().any(|start| name.starts_with(start)) && name != "broadcast_first" {
            for team in self.items.active.chunk_by(|a, b| a / size == b / size) {
                let all = size.min(self.items.count - team[0] / size * size);
                assert!(team.len() == all, "only some work-items reach `{name}`");
            }
        }
        let items = self.items;
        let holds = |&item: &usize| arguments[0].holds(item);
        let number = |index: usize, item| arguments[index].integer(item, 0) as i64;
        let [columns, rows, _] = self.group.size.map(|side| side as i64);
        match name.trim_start_matches("non_uniform_") {
            "barrier" => self.nothing(),
            "all" => items.make(INT, |item, _| self.team(item, size).iter().all(holds).into()),
            "any" => items.make(INT, |item, _| self.team(item, size).iter().any(holds).into()),
            "elect" => items.make(INT, |item, _| (self.team(item, size)[0] == item).into()),
            "ballot" => items.make(Type::Number(UINT, 4), |item, word| {
                let voters = self.team(item, size).iter().filter(|it| holds(it));
                let bits: u128 = voters.map(|voter| 1 << (voter % size)).sum();
                (bits >> (32 * word)) as u32 as u64
            }),
            "broadcast" if arguments.len() == 4 => self.fetch(&arguments[0], size, |item, _| {
                number(1, item) + columns * (number(2, item) + rows * number(3, item))
            }),
            "broadcast" | "shuffle" => self.fetch(&arguments[0], size, |item, _| number(1, item)),
            "broadcast_first" => {
                self.fetch(&arguments[0], size, |item, _| (self.team(item, size)[0] % size) as i64)
            }
            "shuffle_xor" => self.fetch(&arguments[0], size, |item, own| own ^ number(1, item)),
            "shuffle_up" => self.fetch(&arguments[0], size, |item, own| own - number(1, item)),
            "shuffle_down" => self.fetch(&arguments[0], size, |item, own| own + number(1, item)),
            "rotate" => self.fetch(&arguments[0], size, |item, own| {
                (own + number(1, item)).rem_euclid(size as i64)
            }),
            other => match other.rsplit_once('_') {
                Some(("clustered_reduce", operation)) => {
                    let cluster = items.active.first().map_or(1, |&item| number(1, item) as usize);
                    assert!(cluster <= size, "a cluster is larger than a sub-group");
                    self.scan("reduce", operation, &arguments[0], cluster)
                }
                Some((kind, operation)) => self.scan(kind, operation, &arguments[0], size),
                None => panic!("the collective function `{name}` is not known"),
            },
        }
    }

    /// The active work-items in the team of `item`.
    fn team(&self, item: usize, size: usize) -> &[usize] {
        let (active, start) = (&self.items.active, item / size * size);
        let [first, end] = [start, start + size].map(|id| active.partition_point(|&it| it < id));
        &active[first..end]
    }

    /// Gives each work-item the `value` of another. `source` maps a work-item, and its place in its
    /// team, to the other's place.
    fn fetch(&self, value: &Value, size: usize, source: impl Fn(usize, i64) -> i64) -> Value {
        // A work-item that reads from an inactive one gets a fixed pattern of bytes.
        let undefined = value.scalar.wrap(u64::from_le_bytes([UNDEFINED; 8]).into());
        self.items.make(value.ty.clone(), |item, at| {
            let own = (item % size) as i64;
            let from = (item as i64 - own + source(item, own)) as usize;
            let is_active = self.team(item, size).binary_search(&from).is_ok();
            if is_active { value.get(from, at) } else { undefined }
        })
    }

    /// A reduction or a scan over each team, as `kind` says.
    fn scan(&self, kind: &str, operation: &str, value: &Value, size: usize) -> Value {
        let mut result = value.clone();
        for team in self.items.active.chunk_by(|a, b| a / size == b / size) {
            // Element `n` combines the first `n` work-items.
            let mut prefixes = vec![identity(operation, value.scalar)];
            for (index, &item) in team.iter().enumerate() {
                prefixes.push(combine(
                    operation,
                    value.scalar,
                    prefixes[index],
                    value.get(item, 0),
                ));
            }
            for (index, &item) in team.iter().enumerate() {
                let count = match kind {
                    "reduce" => team.len(),
                    "scan_inclusive" => index + 1,
                    "scan_exclusive" => index,
                    _ => panic!("the collective function `{kind}_{operation}` is not known"),
                };
                result.set(item, 0, prefixes[count]);
            }
        }
        result
    }
}

fn identity(operation: &str, scalar: Scalar) -> u64 {
    match (operation, scalar.kind) {
        ("min", Kind::Float) => scalar.round(f64::INFINITY),
        ("max", Kind::Float) => scalar.round(f64::NEG_INFINITY),
        ("min", _) => scalar.saturate(i128::MAX),
        ("max", _) => scalar.saturate(i128::MIN),
        ("and", _) => scalar.wrap(-1),
        ("mul", _) => 1,
        _ => 0,
    }
}
