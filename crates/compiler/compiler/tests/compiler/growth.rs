//! Tests that the generated code, and so the time of a build, grows in proportion to the source.
//! The CPU back end copies code between barriers and around spin loops, and the GPU's unrolls
//! loops, so either could grow faster.

use sluice_abi::compile::{Request, Show};
use sluice_compiler::compile;

use super::ptx::assembled;
use super::{CPU, request};

/// The length of the optimised IR for the CPU, for a kernel with `step` written `count` times.
fn ir_bytes(step: &str, count: usize) -> usize {
    let source = format!(
        "void add(volatile global int *sum, float term) {{
            int old, seen = *sum;
            do old = seen;
            while ((seen = atomic_cmpxchg(sum, old, as_int(as_float(old) + term))) != old);
        }}
        kernel void run(global int *out) {{
            local int cells[64];
            int me = get_local_id(0), n = 0;
            cells[me] = 0;
            {}
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = cells[me];
        }}",
        format!("{step} n++;").repeat(count)
    );
    let mut request = Request { target: Some(CPU), ..request(source, "") };
    request.options.show = Some(Show::Ir);
    let response = compile(&request);
    assert!(response.output.is_some(), "{}", response.log);
    response.shown.len()
}

#[test]
fn waits_and_guarded_barriers_add_code_in_proportion() {
    for step in [
        "add(out + 100 + me % 7 + n, me * n);",
        "if (out[64] <= n) barrier(CLK_LOCAL_MEM_FENCE); if (me <= n) cells[(me + n) % 64]++;",
        "if (out[me] <= n) barrier(CLK_LOCAL_MEM_FENCE); cells[(me + n) % 64]++;",
    ] {
        let [few, many] = [10, 40].map(|count| ir_bytes(step, count));
        assert!(many < 6 * few, "{few} bytes became {many} for `{step}`");
    }
}

#[test]
fn a_long_loop_over_a_private_array_is_unrolled_only_by_its_length() {
    let loads = |rounds: usize| {
        let source = format!(
            "kernel void run(global uint *table, uint mask) {{
                uint state[16], sum = get_global_id(0);
                for (int i = 0; i < 16; i++) state[i] = sum * i;
                for (uint round = 0; round < {rounds}; round++)
                    sum = state[round % 16] += table[(sum * 16777619 ^ round) & mask];
                table[sum & mask] = 0;
            }}"
        );
        // The PTX for compute capability 9.0, once `ptxas` has accepted it.
        let ptx = assembled(&source, "", 90);
        assert!(!ptx.contains("ld.local"), "the array is not in registers:\n{ptx}");
        // The kernel's general entry, and not the copies that are specialised for some launches.
        let general = ptx.split(".entry ").find(|entry| entry.starts_with("sluice_kernel_run"));
        general.unwrap().matches("ld.global").count()
    };
    assert_eq!(loads(80), 80);
    assert!(loads(4096) <= 128, "{} loads", loads(4096));
}
