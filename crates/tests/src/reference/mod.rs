//! An interpreter of the part of OpenCL C that the random kernels are written in.
//!
//! It is the reference with which tests compare Sluice's compiler, so it shares nothing with that:
//! no Clang, no LLVM, no built-in library, and no other crate. It walks the syntax tree, and runs
//! the work-items of a group in lockstep, which is one of the orders that OpenCL allows. A barrier
//! then has nothing to wait for, and a collective function sees all of its operands at once.
//!
//! It panics on source that it does not know, and on the undefined behaviour that it can see: an
//! access that is out of bounds or misaligned, a signed overflow, a division by zero, and a barrier
//! or collective function that only some work-items reach. Each is a fault of the test.

mod arithmetic;
mod builtins;
mod group;
mod launch;
mod memory;
mod parse;
mod run;
mod syntax;
mod tokens;
mod types;
mod value;

pub use launch::{Argument, Image, Launch};

/// Runs the kernel `name` of `source`. Buffer and image arguments refer to `buffers` by index.
pub fn interpret(
    source: &str,
    name: &str,
    launch: &Launch,
    arguments: &[Argument],
    buffers: &mut Vec<Vec<u8>>,
) {
    let source = include_str!("predefined.h").to_owned() + source;
    let program = parse::program(&tokens::preprocess(&source));
    let mut memory = memory::Memory::with_buffers(std::mem::take(buffers));
    for id in launch.group_ids() {
        run::kernel(&program, name, group::Group::new(launch, id), arguments, &mut memory);
    }
    *buffers = memory.into_buffers();
}
