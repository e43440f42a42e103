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

#[cfg(test)]
mod tests {
    use super::*;

    /// What six work-items in sub-groups of four leave in `out`.
    fn results(body: &str) -> Vec<u32> {
        let source =
            format!("kernel void run(global uint *out) {{ uint i = get_global_id(0); {body} }}");
        let size = [6, 1, 1];
        let launch = Launch { global: size, local: size, offset: [0; 3], sub_group_size: 4 };
        let mut buffers = vec![vec![0; 24]];
        let out = Argument::Buffer { index: 0, offset: 0 };
        interpret(&source, "run", &launch, &[out], &mut buffers);
        buffers[0].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }

    #[test]
    fn non_uniform_functions_see_only_the_work_items_that_reach_them() {
        let odd = |call| results(&format!("if (i & 1) out[i] = sub_group_{call};"));
        assert_eq!(odd("non_uniform_reduce_add(i)"), [0, 4, 0, 4, 0, 5]);
        assert_eq!(odd("non_uniform_scan_exclusive_add(i)"), [0, 0, 0, 1, 0, 0]);
        assert_eq!(odd("clustered_reduce_add(i, 2)"), [0, 1, 0, 3, 0, 5]);
        assert_eq!(odd("ballot(i < 5).x"), [0, 10, 0, 10, 0, 0]);
        assert_eq!(odd("broadcast_first(i)"), [0, 1, 0, 1, 0, 5]);
        assert_eq!(odd("elect()"), [0, 1, 0, 0, 0, 1]);
    }

    #[test]
    #[should_panic(expected = "out of bounds")]
    fn an_access_past_a_private_array_is_refused() {
        results("uint words[5]; words[i] = 1;");
    }

    #[test]
    #[should_panic(expected = "only some work-items")]
    fn a_divergent_barrier_is_refused() {
        results("if (i) barrier(CLK_LOCAL_MEM_FENCE);");
    }

    #[test]
    #[should_panic(expected = "signed overflow")]
    fn a_signed_overflow_is_refused() {
        results("out[i] = 0x7fffffff + (int)i;");
    }
}
