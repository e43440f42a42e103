//! Decides which accesses `sluice check` instruments: the program's own, and those that a built-in
//! function makes through pointers that the program gives it. The rest are marked as unchecked, by
//! a walk of the call graph from each kernel.
//!
//! An *item function* is the code of one work-item of a kernel. Only code that is inlined into one
//! is checked.

use std::collections::HashSet;

use sluice_abi::compile::Target;
use sluice_builtins::Library;

use super::access::{Access, UNCHECKED};
use super::provenance::roots;
use crate::LoweredKernel;
use crate::ir::{Place, Value};

/// Built-in functions with one of these in their names take pointers that are Sluice's own.
const OPAQUE: [&str; 4] = ["image", "pipe", "__sluice_", "__get_kernel_"];
/// An item function grows to at most this many instructions for the sake of being checked.
const MOST_INSTRUCTIONS: usize = 200_000;

/// Who wrote a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Program,
    Library { is_opaque: bool },
}

/// Marks the accesses that the library makes to its own tables, descriptors and protocols.
pub fn mark_own_accesses(kernels: &[LoweredKernel], target: &Target) {
    let library = Library::new(target);
    let mut work: Vec<_> = kernels.iter().map(|kernel| (kernel.item, Owner::Program)).collect();
    let mut seen = HashSet::new();
    while let Some((function, mut owner)) = work.pop() {
        let name = function.name();
        if owner == Owner::Program && library.module_defining(&name).is_some() {
            owner = Owner::Library { is_opaque: OPAQUE.iter().any(|part| name.contains(part)) };
        }
        if !seen.insert((function, owner)) {
            continue;
        }
        let parameters = function.parameters();
        let is_given =
            |access: &Access| roots(access.pointer()).iter().any(|root| parameters.contains(root));
        for instruction in function.instructions() {
            work.extend(instruction.called_function().map(|callee| (callee, owner)));
            let accesses = Access::all_of(instruction);
            if let Owner::Library { is_opaque } = owner
                && !accesses.is_empty()
                && (is_opaque || !accesses.iter().any(is_given))
            {
                instruction.set_metadata(UNCHECKED, Value::node(&[]));
            }
        }
    }
}

/// Inlines the functions that were left as calls because they are large, if they have anything to
/// check.
pub fn inline_the_rest(item: Value) {
    loop {
        let instructions = item.instructions();
        let mut size = instructions.len();
        let mut has_grown = false;
        for call in instructions {
            let Some(callee) = call.called_function().filter(|&it| is_worth_inlining(it)) else {
                continue;
            };
            size += callee.instructions().len();
            has_grown |= size <= MOST_INSTRUCTIONS && call.inline();
        }
        if !has_grown {
            return;
        }
    }
}

fn is_worth_inlining(function: Value) -> bool {
    let needs_checks = |instruction: Value| {
        !Access::all_of(instruction).is_empty()
            || instruction.called_function().is_some_and(is_worth_inlining)
    };
    function.has_attribute(Place::Function, "noinline")
        && !super::calls::is_check(function)
        && function.instructions().into_iter().any(needs_checks)
}
