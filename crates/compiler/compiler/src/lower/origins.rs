//! Finds the kernels that may write through a pointer of unknown origin.
//!
//! Such a kernel could change any memory, and not only what its arguments name. Each pointer that
//! is written through is followed backwards: through offsets, selects and phis, out of functions
//! that were not inlined, from a private array or struct to all that is stored in it, and from a
//! block to the places where it was enqueued.
//!
//! An *item function* is the code of one work-item of a kernel. Its one parameter points to the
//! *argument block*, which holds all of the kernel's arguments. A *root* is a pointer that is
//! derived from no other.
//!
//! A *block* on its own is the closure that `enqueue_kernel` launches, and a `Capture` is a pointer
//! that its parent stores in its argument block.

use std::collections::{HashMap, HashSet};

use sluice_abi::program::{ArgumentKind, Kernel};

use crate::instrument::{Access, Capture, Origin, children, roots, sources};
use crate::ir::{Opcode, Value, space};
use crate::{LoweredKernel, Primitive};

/// Sets `writes_unknown_pointer`. Like [`writes::find`](super::writes::find), it must run while
/// each argument is still loaded from its own offset.
pub fn find(kernels: &mut [LoweredKernel]) {
    let items: HashMap<_, _> = kernels.iter().zip(0..).map(|(it, at)| (it.item, at)).collect();
    for index in 0..kernels.len() {
        if !kernels[index].kernel.is_block {
            let is_unknown = Reachable::from(index, kernels, &items).writes_unknown_pointer();
            kernels[index].kernel.writes_unknown_pointer = is_unknown;
        }
    }
}

/// The code that one launch may run: a kernel, the blocks that it enqueues directly or not, and all
/// that they call.
struct Reachable<'a> {
    kernels: &'a [LoweredKernel],
    /// The index of each item function's kernel.
    items: &'a HashMap<Value, usize>,
    /// Each function, with the calls of it.
    calls: HashMap<Value, Vec<Value>>,
    /// For the index of each block, what each place that enqueues it captures.
    enqueues: HashMap<usize, Vec<Vec<Capture>>>,
    /// The pointers that it writes through.
    written: Vec<Value>,
}

impl<'a> Reachable<'a> {
    fn from(root: usize, kernels: &'a [LoweredKernel], items: &'a HashMap<Value, usize>) -> Self {
        let (calls, enqueues, written) = Default::default();
        let mut found = Self { kernels, items, calls, enqueues, written };
        let (mut work, mut seen) = (vec![kernels[root].item], HashSet::new());
        while let Some(function) = work.pop() {
            if seen.insert(function) {
                found.add(function, &mut work);
            }
        }
        found
    }

    fn add(&mut self, function: Value, work: &mut Vec<Value>) {
        for (index, captures) in children(function) {
            self.enqueues.entry(index).or_default().push(captures);
            work.push(self.kernels[index].item);
        }
        for instruction in function.instructions() {
            let writes = Access::all_of(instruction).into_iter().filter(|it| it.mode.writes);
            self.written.extend(writes.map(Access::pointer));
            let Some(callee) = instruction.called_function() else { continue };
            if !callee.is_declaration() {
                self.calls.entry(callee).or_default().push(instruction);
                work.push(callee);
            } else if callee.name() == Primitive::CaptureProfiling.name() {
                self.written.push(instruction.operand(1));
            }
        }
    }

    fn writes_unknown_pointer(&self) -> bool {
        let Some(roots) = self.roots(self.written.clone()) else { return true };
        let mut descriptors = Vec::new();
        for root in roots {
            if let Some(descriptor) = address_of_integer(root) {
                descriptors.push(descriptor);
            } else if !self.is_known(root) {
                return true;
            }
        }
        // An image's descriptor holds the address of its pixels as an integer.
        let is_image = |root| matches!(self.argument(root), Some(ArgumentKind::Image(_)));
        !self.roots(descriptors).is_some_and(|roots| roots.into_iter().all(is_image))
    }

    /// The pointers that `pointers` may be made from, and that are made from no other. `None` if
    /// one is in a struct that a block captured whole, or in private memory of unknown contents.
    fn roots(&self, mut pointers: Vec<Value>) -> Option<Vec<Value>> {
        let (mut roots, mut seen) = (Vec::new(), HashSet::new());
        let mut seen_variables = HashSet::new();
        let parameters: HashMap<_, _> = (self.calls.iter())
            .flat_map(|(callee, calls)| {
                (callee.parameters().into_iter().zip(0..)).map(move |(it, at)| (it, (calls, at)))
            })
            .collect();
        while let Some(pointer) = pointers.pop() {
            if !seen.insert(pointer) || pointer.ty().address_space() == space::LOCAL {
                continue;
            }
            if pointer.is(Opcode::LLVMIntToPtr) && pointer.operand(0).is(Opcode::LLVMPtrToInt) {
                pointers.push(pointer.operand(0).operand(0));
            } else if let Some(&(calls, index)) = parameters.get(&pointer) {
                pointers.extend(calls.iter().map(|call| call.operand(index)));
            } else if let Some(callee) = pointer.called_function().filter(|it| !it.is_declaration())
            {
                let returns = callee.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet));
                pointers.extend(returns.map(|it| it.operand(0)));
            } else if let Some((index, offset)) = self.loaded_from(pointer)
                && self.kernels[index].kernel.is_block
            {
                for captures in &self.enqueues[&index] {
                    let before = pointers.len();
                    let stores = captures.iter().filter(|capture| capture.offset == offset);
                    pointers.extend(stores.map(|capture| capture.store.operand(0)));
                    if pointers.len() == before {
                        return None;
                    }
                }
            } else if pointer.is(Opcode::LLVMLoad)
                && let Some(mut variables) = private_variables(pointer.operand(0))
            {
                while let Some(variable) = variables.pop() {
                    if seen_variables.insert(variable) {
                        add_contents(variable, &mut pointers, &mut variables)?;
                    }
                }
            } else {
                match sources(pointer)[..] {
                    [] => roots.push(pointer),
                    ref others => pointers.extend(others),
                }
            }
        }
        Some(roots)
    }

    /// Whether a root is a variable, a private array, null, or an argument that is a pointer.
    fn is_known(&self, root: Value) -> bool {
        // A pointer inside a struct that is passed by value may lead anywhere.
        root.is(Opcode::LLVMAlloca)
            || root.is_constant() && !root.is(Opcode::LLVMIntToPtr)
            || self.argument(root).is_some_and(|kind| kind != ArgumentKind::Value)
    }

    /// The kind of the kernel's argument that `root` is, if it is one.
    fn argument(&self, root: Value) -> Option<ArgumentKind> {
        let (index, offset) = self.loaded_from(root)?;
        let Kernel { arguments, .. } = &self.kernels[index].kernel;
        arguments.iter().find(|argument| argument.offset == offset).map(|argument| argument.kind)
    }

    /// If `pointer` is loaded from an argument block: the index of its kernel, and its offset.
    fn loaded_from(&self, pointer: Value) -> Option<(usize, u32)> {
        if !pointer.is(Opcode::LLVMLoad) {
            return None;
        }
        let item = pointer.block().function();
        let index = *self.items.get(&item)?;
        match Origin::of(pointer, item) {
            Origin::Argument(offset) => Some((index, offset)),
            _ => None,
        }
    }
}

/// If `pointer` is made from an integer that is loaded, the address of that.
fn address_of_integer(pointer: Value) -> Option<Value> {
    if pointer.is(Opcode::LLVMIntToPtr) && pointer.operand(0).is(Opcode::LLVMLoad) {
        Some(pointer.operand(0).operand(0))
    } else {
        None
    }
}

/// The `alloca`s that `address` may point into, unless it may point anywhere else.
fn private_variables(address: Value) -> Option<Vec<Value>> {
    let variables = roots(address);
    if variables.iter().all(|root| root.is(Opcode::LLVMAlloca)) { Some(variables) } else { None }
}

/// Adds the pointers that are stored in the `alloca` `variable` to `pointers`, and the `alloca`s
/// that are copied into it to `copied`. `None` if its address escapes, or if it is given any other
/// value but a constant, since that could be an address as an integer.
fn add_contents(variable: Value, pointers: &mut Vec<Value>, copied: &mut Vec<Value>) -> Option<()> {
    let (mut work, mut seen) = (vec![variable], HashSet::new());
    while let Some(address) = work.pop() {
        if !seen.insert(address) {
            continue;
        }
        for user in address.users() {
            if sources(user).contains(&address) {
                work.push(user);
            } else if user.is(Opcode::LLVMStore) && user.operand(0) != address {
                let value = user.operand(0);
                if value.ty().is_pointer() {
                    pointers.push(value);
                } else if !value.is_constant() {
                    return None;
                }
            } else if user.is_copy() {
                if user.operand(0) == address {
                    copied.extend(private_variables(user.operand(1))?);
                }
            } else {
                let stores_nothing = user.is(Opcode::LLVMLoad)
                    || user.is(Opcode::LLVMICmp)
                    || user.is_lifetime_marker();
                let clears = user.called_intrinsic().as_deref() == Some("llvm.memset")
                    && user.operand(1).is_constant();
                if !stores_nothing && !clears {
                    return None;
                }
            }
        }
    }
    Some(())
}
