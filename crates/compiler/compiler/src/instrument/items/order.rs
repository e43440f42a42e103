//! What the control flow says of the order between different work-items' accesses, other than by
//! barriers of the whole group, which the device follows as they happen.
//!
//! Vector clocks for each work-item would be too slow. So work-items that signal each other get the
//! benefit of the doubt: two accesses count as ordered if a release can follow the earlier one, and
//! an acquire can precede the later one. Any atomic write is a release and any atomic whose result
//! is tested an acquire, whatever their memory order, since OpenCL C 1.x has none.

use std::collections::HashSet;

use sluice_abi::item_checks::Bracket;

use super::barriers::is_barrier;
use super::paths::{Barriers, Paths};
use crate::Primitive;
use crate::instrument::access::Access;
use crate::instrument::provenance::roots;
use crate::instrument::races::result_is_tested;
use crate::ir::{Opcode, Value};

/// Expressions that are deeper than this are not compared.
const MOST_DEPTH: u32 = 8;

/// The analysis of one work-item's code.
pub struct Order {
    pub signals: Brackets,
    pub sub_group_barriers: Brackets,
    /// The loads and stores that are not atomic, but are used as if they were.
    like_atomics: HashSet<Value>,
    /// What may run between the same two barriers as a write to local memory.
    beside_local_writes: HashSet<Value>,
}

/// The releases and the instructions before them, and those after an acquire.
pub struct Brackets([HashSet<Value>; 2]);

impl Brackets {
    fn new(paths: &Paths, releases: Vec<Value>, acquires: Vec<Value>, barriers: Barriers) -> Self {
        let mut before = paths.before(releases.clone(), barriers);
        before.extend(releases);
        Self([before, paths.after(acquires, barriers)])
    }

    pub fn around(&self, instruction: Value) -> Bracket {
        let [precedes, follows] = self.0.each_ref().map(|set| set.contains(&instruction));
        Bracket { precedes, follows }
    }
}

impl Order {
    /// `shared` are the accesses that may race, and `local` those that may be to local memory.
    pub fn of(item: Value, shared: &[Access], local: &[Access]) -> Self {
        let (paths, instructions) = (Paths::of(item), item.instructions());
        let those = |accesses: &[Access], wanted: &dyn Fn(Access) -> bool| -> Vec<Value> {
            accesses.iter().filter(|&&it| wanted(it)).map(|it| it.instruction).collect()
        };
        let like_atomics = like_atomics(&paths, &instructions, shared);
        let releases = those(shared, &|it| {
            it.mode.writes && (it.mode.is_atomic || like_atomics.contains(&it.instruction))
        });
        let acquires = those(shared, &|it| {
            let is_flag = !it.mode.writes && like_atomics.contains(&it.instruction);
            it.mode.is_atomic && result_is_tested(it.instruction)
                || (it.mode.is_atomic || is_flag) && is_poll(&paths, it.instruction)
        });
        let mut exchanges = instructions.clone();
        exchanges.retain(|&it| Primitive::called_by(it).is_some_and(Primitive::is_exchange));

        // Work-items that leave one barrier may go different ways, so paths are followed back to
        // it.
        let mut starts = those(local, &|it| it.mode.writes);
        let before = paths.before(starts.clone(), Barriers::Stop);
        starts.extend(before.iter().filter(|&&it| is_barrier(it) || it == instructions[0]));
        Self {
            signals: Brackets::new(&paths, releases, acquires, Barriers::Pass),
            sub_group_barriers: Brackets::new(&paths, exchanges.clone(), exchanges, Barriers::Stop),
            like_atomics,
            beside_local_writes: paths.after(starts, Barriers::Stop),
        }
    }

    pub fn counts_as_atomic(&self, access: Access) -> bool {
        access.mode.is_atomic || self.like_atomics.contains(&access.instruction)
    }

    /// Whether no write to local memory can come between the barriers around a read.
    pub fn is_quiet(&self, access: Access) -> bool {
        !access.mode.writes && !self.beside_local_writes.contains(&access.instruction)
    }
}

/// OpenCL C 1.x has no atomic load or store, so programs use plain ones in three ways: to peek at a
/// value before an atomic update, to poll it, and to set a `volatile` flag that is polled.
fn like_atomics(paths: &Paths, instructions: &[Value], shared: &[Access]) -> HashSet<Value> {
    let of_kind = |opcode| {
        let plain = shared.iter().filter(|it| !it.mode.is_atomic);
        plain.map(|it| it.instruction).filter(move |it| it.is(opcode))
    };
    let has_fence = instructions.iter().any(|it| it.is(Opcode::LLVMFence));
    let may_poll = |load: &Value| load.is_volatile() || has_fence && spins_on_fence(*load);
    let mut found: HashSet<_> =
        of_kind(Opcode::LLVMLoad).filter(may_poll).filter(|&it| is_poll(paths, it)).collect();

    let atomics = || shared.iter().filter(|it| it.mode.is_atomic);
    let reads: Vec<_> = atomics().map(|it| it.instruction).chain(found.clone()).collect();
    let has_plain_polls = !found.is_empty();
    let is_flag = |store: &Value| {
        let polls_it =
            |&read: &Value| share_root(read.operand(0), store.operand(1)) && is_poll(paths, read);
        store.is_volatile() && has_plain_polls
            || (store.is_volatile() || has_fence) && reads.iter().any(polls_it)
    };
    found.extend(of_kind(Opcode::LLVMStore).filter(is_flag));

    let is_peek = |&load: &Value| {
        let updates = atomics()
            .filter(|it| it.mode.writes && is_same(load.operand(0), it.pointer(), MOST_DEPTH));
        let updates: Vec<_> = updates.map(|it| it.instruction).collect();
        !updates.is_empty() && paths.leads_to(vec![load], &updates)
    };
    found.extend(of_kind(Opcode::LLVMLoad).filter(is_peek));
    found
}

/// Whether the result of `read` decides a branch that may lead back to it, with no barrier between.
fn is_poll(paths: &Paths, read: Value) -> bool {
    let (mut seen, mut work, mut branches) = (HashSet::new(), read.users(), Vec::new());
    while let Some(user) = work.pop() {
        if user.is(Opcode::LLVMBr) {
            branches.push(user);
        } else if seen.insert(user) {
            // A `volatile` variable of the work-item's own stays in memory.
            let variable = user.address().filter(|it| it.is(Opcode::LLVMAlloca));
            work.extend(variable.into_iter().flat_map(Value::users));
            if variable.is_some() || user.address().is_none() {
                work.extend(user.users());
            }
        }
    }
    paths.leads_to(branches, &[read])
}

/// Whether `load` is in or next to a block with a fence, as in `while (!*flag) mem_fence(…)`.
fn spins_on_fence(load: Value) -> bool {
    let mut blocks = load.block().successors();
    blocks.push(load.block());
    blocks.iter().flat_map(|block| block.instructions()).any(|it| it.is(Opcode::LLVMFence))
}

fn share_root(left: Value, right: Value) -> bool {
    let others = roots(right);
    roots(left).iter().any(|root| others.contains(root))
}

/// Whether two values are the same expression. No pass has merged such values yet.
fn is_same(left: Value, right: Value, depth: u32) -> bool {
    let uncast = |it: Value| if it.is(Opcode::LLVMAddrSpaceCast) { it.operand(0) } else { it };
    let (left, right) = (uncast(left), uncast(right));
    let is_operation = |it: Value| {
        it.is_instruction()
            && !it.is(Opcode::LLVMPHI)
            && !it.is(Opcode::LLVMAlloca)
            && !it.is_atomic()
    };
    left == right
        || depth > 0
            && is_operation(left)
            && left.opcode() == right.opcode()
            && left.operand_count() == right.operand_count()
            && left
                .operands()
                .into_iter()
                .zip(right.operands())
                .all(|it| is_same(it.0, it.1, depth - 1))
}
