//! Writes the report of a race between two kernels of one launch: how they are related, where each
//! was enqueued, and what would order them.
//!
//! A *node* is a kernel in the tree of enqueues. A *site* is the compiler's number for a place in
//! the source, and an *object* is its number for an argument, variable or allocation.
//! `CheckedProgram` is the compiler's table of both.

use sluice_abi::checks::Mode;
use sluice_abi::nested::{NO_WAIT, WAIT_KERNEL};
use sluice_abi::place::Place;

use super::happens_before::{HappensBefore, NodeId, ROOT};
use crate::check::findings::{CheckedProgram, Report};

/// Two conflicting accesses that nothing orders.
pub struct Race {
    pub sides: [Side; 2],
    pub object: u64,
    /// From the object's start, if that is known.
    pub offset: Option<u64>,
}

/// One of the two accesses: the kernel that made it, and where.
#[derive(Clone, Copy)]
pub struct Side {
    pub node: NodeId,
    pub site: u32,
}

impl Race {
    /// The ancestor's access comes first, or else the one that reads.
    pub fn describe(&self, order: &HappensBefore, checked: &CheckedProgram) -> Report {
        let mode = |side: Side| checked.site(side.site).mode;
        let mut sides = self.sides.map(|side| Side { node: order.node(side.node).kernel, ..side });
        sides.sort_by_key(|&side| (mode(side).writes, !side.site));
        if order.contains(sides[1].node, sides[0].node) {
            sides.reverse();
        }
        let [first, second] = sides;
        let branch = order.child_of(first.node, second.node);
        let other = match branch {
            Some(child) if child == second.node => "its child",
            Some(_) => "a descendant",
            None if order.enqueuer(first.node) == order.enqueuer(second.node) => "a sibling",
            None => "another child",
        };
        let own = name(first, checked);
        let (does, may_do) = (verb(mode(first)), verb(mode(second)));
        let mut places = vec![
            checked.place(first.site, format!("{own} {does}s it here")),
            checked.place(second.site, format!("{other} {may_do}s it here")),
        ];
        let enqueued = match branch {
            Some(child) => vec![("the child", child)],
            None => vec![("the former", first.node), ("the latter", second.node)],
        };
        let mut enqueues: Vec<_> = enqueued
            .into_iter()
            .map(|(who, node)| enqueue_place(who, node, order, checked))
            .collect();
        if enqueues.len() == 2 && enqueues[0].0 == enqueues[1].0 {
            enqueues = vec![enqueue_place("each", first.node, order, checked)];
        }
        places.extend(enqueues);
        let help = match branch {
            Some(_) if mode(first).writes => PARENT_WRITES,
            Some(_) => PARENT_READS,
            None => SIBLINGS,
        };
        let message = format!("{own} {does}s {} while {other} may {may_do} it", self.what(checked));
        Report { message, places, help: help.into() }
    }

    /// Describes a mistake that is no race: the first side is a parent's read of a result, which
    /// the enqueue flags always put before its child's write.
    pub fn describe_early_read(&self, checked: &CheckedProgram) -> String {
        let (Place { file, line, .. }, parent) =
            checked.place(self.sides[0].site, name(self.sides[0], checked));
        format!("at {file}:{line}, {parent} reads zeros before its child has run; {EARLY_READ}")
    }

    fn what(&self, checked: &CheckedProgram) -> String {
        let object = checked.object(self.object);
        let name = &object.name;
        match self.offset {
            _ if name.is_empty() => "a value in global memory".into(),
            Some(offset) if let Some(index) = offset.checked_div(object.element_bytes) => {
                format!("`{name}[{index}]`")
            }
            Some(offset) => format!("byte {offset} of `{name}`"),
            None => format!("`{name}`"),
        }
    }
}

const PARENT_READS: &str = "to use a child's result, first call `wait_for_children_sluice` of \
    `cl_sluice_wait`, or in standard OpenCL C move the read into a second child that waits for the \
    first one's event; polling for it is not portable; to read the old value, enqueue with \
    `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`";
const EARLY_READ: &str = "the flag makes the child wait for its parent: enqueue with \
    `CLK_ENQUEUE_FLAGS_NO_WAIT` and call `wait_for_children_sluice` of `cl_sluice_wait`, or move the \
    read into a second child that waits for the first one's event";
const PARENT_WRITES: &str = "enqueue with `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`, or write before \
    `enqueue_kernel`, in the same work-item or before a barrier; to write after the child, do so in \
    a second child that waits for its event";
const SIBLINGS: &str = "put the event of one child in the wait list of the other, or give each its \
    own elements, or use atomics in both; `CLK_ENQUEUE_FLAGS_WAIT_KERNEL` waits only for the parent";

fn name(Side { node, site }: Side, checked: &CheckedProgram) -> String {
    match node {
        ROOT => format!("`{}`", checked.site(site).places[0].function),
        _ => "a child".into(),
    }
}

fn verb(mode: Mode) -> &'static str {
    match mode {
        Mode { writes: true, is_atomic: true } => "atomically update",
        Mode { writes: false, is_atomic: true } => "atomically read",
        Mode { writes: true, .. } => "write",
        Mode { writes: false, .. } => "read",
    }
}

fn enqueue_place(
    who: &str,
    node: NodeId,
    order: &HappensBefore,
    checked: &CheckedProgram,
) -> (Place, String) {
    let node = order.node(node);
    let flag = match node.flags {
        NO_WAIT => "NO_WAIT",
        WAIT_KERNEL => "WAIT_KERNEL",
        _ => "WAIT_WORK_GROUP",
    };
    checked.place(
        node.caller.site as u32,
        format!("{who} is enqueued here, with `CLK_ENQUEUE_FLAGS_{flag}`"),
    )
}
