//! Generates a CPU program's machine code, on several threads if there is enough of it.
//!
//! Code generation takes most of a large build's time. LLVM's objects cannot be shared between
//! threads, so the module is split into parts. Each thread reads the functions of its own part from
//! bitcode, and makes an object file of them.

use std::num::NonZero;
use std::thread;

use crate::ir::{Emit, Machine, Module, Value};
use crate::{Error, Result, STACK_BYTES};

/// The fewest instructions for which a thread is worth starting.
const PART_INSTRUCTIONS: usize = 250;
const MOST_PARTS: usize = 16;

/// Object files that together hold `module`.
pub fn generate(module: &Module, machine: &Machine) -> Result<Vec<Vec<u8>>> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let parts = divide(module.definitions(), threads.min(MOST_PARTS));
    if parts.len() < 2 {
        return Ok(vec![machine.emit(module, Emit::Object)?]);
    }
    // Parts refer to one another's internal symbols, so those become external but hidden.
    module.hide_internals();
    let names = |part: Vec<Value>| part.into_iter().map(Value::name).collect();
    let parts: Vec<Vec<String>> = parts.into_iter().map(names).collect();
    let (bitcode, [triple, cpu, features]) = (module.bitcode(), machine.description());
    let generate = |index: usize| {
        // The first part also defines the global variables.
        let part = Module::part_of(&bitcode, &parts[index], index == 0)?;
        Ok(Machine::new(&triple, &cpu, &features)?.emit(&part, Emit::Object)?)
    };
    thread::scope(|scope| {
        let start = |index| {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            (index, builder.spawn_scoped(scope, move || generate(index)))
        };
        let others: Vec<_> = (1..parts.len()).map(start).collect();
        let first = generate(0);
        let others = others.into_iter().map(|(index, started)| match started {
            Ok(thread) => {
                thread.join().unwrap_or_else(|_| Err(Error::new("code generation failed")))
            }
            Err(_) => generate(index),
        });
        std::iter::once(first).chain(others).collect()
    })
}

/// Shares `functions` among at most `most` parts of about equal size, by the greedy rule of longest
/// processing time first: the largest function left goes to the smallest part.
fn divide(functions: Vec<Value>, most: usize) -> Vec<Vec<Value>> {
    let mut sized: Vec<_> = functions.into_iter().map(|it| (it.instructions().len(), it)).collect();
    sized.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let total: usize = sized.iter().map(|(size, _)| size).sum();
    // No part can be smaller than the largest function.
    let least = sized.first().map_or(0, |&(size, _)| size).max(PART_INSTRUCTIONS);
    let count = ((total + least / 2) / least).clamp(1, most);
    let mut parts = vec![(0, Vec::new()); count];
    for (size, function) in sized {
        let emptiest = parts.iter_mut().min_by_key(|part| part.0).expect("there is a part");
        emptiest.0 += size;
        emptiest.1.push(function);
    }
    parts.into_iter().map(|(_, functions)| functions).collect()
}
