//! The reference interpreter's built-in functions, written from the specification. This file
//! dispatches a call by its name, and has the atomics and the vector loads and stores. Each
//! function runs for all the active work-items of a group, in order of local linear id.
//!
//! The work-items run in lockstep, and the *active* ones are those whose control flow has reached
//! the call. A `Value` holds the bits of each vector component (`at`) for each work-item (`item`)
//! of the group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items.

mod collectives;
mod images;
mod numbers;

use crate::group::Group;
use crate::launch::Argument;
use crate::memory::Memory;
use crate::types::{Type, UINT, ULONG};
use crate::value::{Items, Value};

/// What the functions can see and change.
pub struct Builtins<'a> {
    pub group: &'a Group,
    pub items: &'a Items,
    pub memory: &'a mut Memory,
    pub kernel_arguments: &'a [Argument],
}

impl Builtins<'_> {
    pub fn call(&mut self, name: &str, arguments: Vec<Value>) -> Value {
        if let Some(function) = self.group.work_item_function(name) {
            let dim = |item| arguments.first().map_or(0, |dim| dim.get(item, 0) as usize);
            let ty = if name.contains("sub_group") { UINT } else { ULONG };
            self.items.make(ty, |item, _| function(self.group, item, dim(item)) as u64)
        } else if name == "atomic_work_item_fence" {
            self.nothing()
        } else if name == "barrier" {
            self.collective("barrier", self.items.count, &arguments)
        } else if let Some(function) = name.strip_prefix("work_group_") {
            self.collective(function, self.items.count, &arguments)
        } else if let Some(function) = name.strip_prefix("sub_group_") {
            self.collective(function, self.group.launch.sub_group_size, &arguments)
        } else if let Some(function) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) {
            let operation = function.trim_start_matches("fetch_").trim_end_matches("_explicit");
            self.atomic(operation, &arguments)
        } else if let Some(length) = name.strip_prefix("vload") {
            self.vector_load(length.parse().expect(name), &arguments)
        } else if name.starts_with("vstore") {
            self.vector_store(&arguments)
        } else if name.contains("_image") {
            self.image(name, &arguments)
        } else {
            numbers::call(self.items, name, arguments)
        }
    }

    /// The result of a `void` function.
    fn nothing(&self) -> Value {
        self.items.make(Type::Void, |_, _| 0)
    }

    fn atomic(&mut self, operation: &str, arguments: &[Value]) -> Value {
        let pointer = &arguments[0];
        let (scalar, _) = pointer.ty.target().components();
        self.items.make(scalar, |item, _| {
            let operand = |index: usize| scalar.wrap(arguments[index].integer(item, 0));
            let old = self.memory.load(pointer.get(item, 0), scalar);
            let new = match operation {
                "inc" => numbers::combine("add", scalar, old, 1),
                "dec" => numbers::combine("sub", scalar, old, 1),
                "load" => old,
                "xchg" | "exchange" => operand(1),
                "cmpxchg" if old == operand(1) => operand(2),
                "cmpxchg" => old,
                _ => numbers::combine(operation, scalar, old, operand(1)),
            };
            self.memory.store(pointer.get(item, 0), scalar, new);
            old
        })
    }

    fn vector_load(&self, length: usize, arguments: &[Value]) -> Value {
        let (scalar, _) = arguments[1].ty.target().components();
        self.items.make(Type::Number(scalar, length), |item, at| {
            self.memory.load(element_address(arguments, length, item, at), scalar)
        })
    }

    fn vector_store(&mut self, arguments: &[Value]) -> Value {
        let vector = &arguments[0];
        for &item in &self.items.active {
            for at in 0..vector.length {
                let address = element_address(&arguments[1..], vector.length, item, at);
                self.memory.store(address, vector.scalar, vector.get(item, at));
            }
        }
        self.nothing()
    }
}

/// Where `vloadN` and `vstoreN` find a component, given their offset and their pointer.
fn element_address(arguments: &[Value], length: usize, item: usize, component: usize) -> u64 {
    let [offset, pointer] = arguments else { panic!("an offset and a pointer are needed") };
    let index = offset.integer(item, 0) * length as i128 + component as i128;
    (pointer.integer(item, 0) + index * pointer.ty.target().size() as i128) as u64
}
