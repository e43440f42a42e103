//! Tests of which kernels become coroutines, and of what they save. A kernel that waits for its
//! children, or polls memory for them, gets a hidden *continuation*, whose arguments are its live
//! values.

use sluice_abi::compile::{Request, Target};
use sluice_abi::program::Kernel;
use sluice_compiler::compile;

use super::ptx::assembled;
use super::{CPU, request};

const GPU: Target = Target::Gpu { capability: 90 };

/// The kernels of a program whose parent enqueues a child and then runs `rest`.
fn kernels(rest: &str, target: Target) -> Vec<Kernel> {
    let source = format!(
        "kernel void run(global int *out) {{
            int i = get_global_id(0);
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{{ *out = 1; }});
            {rest}
        }}"
    );
    let response = compile(&Request { target: Some(target), ..request(source, "-cl-std=CL2.0") });
    let output = response.output.unwrap_or_else(|| panic!("{}", response.log));
    output.executable.unwrap().program.kernels
}

#[test]
fn loops_that_poll_are_suspended_on_both_devices() {
    for poll in [
        "while (!*(volatile global int *)out);",
        "while (atomic_load((global atomic_int *)out) == 0);",
        "while (atomic_cmpxchg(out, 1, 1) != 1);",
        "while (out[0] != 1) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "while (out[0] == 0) {}",
        "for (int look = 0; look < 500 && !atomic_add(out, 0); look++)
            for (int k = 0; k < out[1]; k++) out[2] += k;",
        "for (int done = 0; done < 9;) {
            done = 0;
            for (int k = 0; k < 9; k++) done += ((volatile global int *)out)[k];
        }",
    ] {
        assert!([CPU, GPU].map(|target| kernels(poll, target)[0].suspends) == [true; 2], "{poll}");
    }
}

#[test]
fn other_loops_are_left_alone() {
    for work in [
        "for (int k = 0; k < out[1]; k++) i += out[k]; out[2] = i;",
        "for (int k = 0; k < 9 && !atomic_add(out, 0); k++)
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{ out[k] = 2; });",
        "while (out[i] != i) i = out[i]; out[2] = i;",
        "for (int k; (k = atomic_inc(out)) < 100000;) out[k + 1] = k;",
        "for (int old = *out, seen; (seen = atomic_cmpxchg(out, old, 3 * old)) != old;) old = seen;",
        "while (atomic_cmpxchg(out + i % 1024, 0, 7) != 0) i++;",
    ] {
        assert!(kernels(work, CPU).iter().all(|kernel| !kernel.suspends), "{work}");
    }
}

#[test]
fn only_live_values_are_saved() {
    let saved = |rest| kernels(rest, CPU)[2].argument_bytes;
    // The pointer, the id, and the number of the wait.
    assert_eq!(saved("wait_for_children_sluice(); out[i % 7] = i;"), 24);
    let dead_array = "
        int table[100];
        for (int k = 0; k < 100; k++) table[k] = out[k];
        i = table[i % 100];
        wait_for_children_sluice();
        out[i % 7] = i;";
    assert!(saved(dead_array) <= 24);
}

#[test]
fn the_gpus_code_for_waits_assembles() {
    let source = include_str!("../../../../dev/tests/src/random/tree.cl");
    for options in ["-cl-std=CL2.0 -DWAITS", "-cl-std=CL2.0 -DWAITS -DIN_GROUPS"] {
        assert!(!assembled(source, options, 90).contains("__sluice_"), "{options}");
    }
}
