//! Tests of what the CPU does only in large launches. It *streams* results, writing them with
//! non-temporal stores, and it autotunes, timing a kernel's compiled variants on parts of the
//! launch.

use sluice_tests::{Cl, Devices, Range, setting, test};

/// With two threads, results of 16 MiB are streamed on any machine.
const TWO_THREADS: (&str, &str) = (setting::THREADS, "2");

test!(streamed_results_arrive_at_every_width.only(Devices::Cpu));
fn streamed_results_arrive_at_every_width(cl: &Cl) {
    for width in ["4", "8", "16"] {
        cl.subprocess(stream_results, &[TWO_THREADS, (setting::VECTOR_WIDTH, width)]);
    }
}

test!(stream_results.subprocess());
fn stream_results(cl: &Cl) {
    const ITEMS: u32 = 1 << 20;
    let kernel = cl.kernel(
        "kernel void run(global uint4 *out, uint shift) {
            uint id = get_global_id(0);
            if (id % 1000) out[id + shift] = id * (uint4)(1, 2, 3, 4);
        }",
    );
    // With a shift, no vector of results is aligned to a cache line.
    for shift in [0u32, 1] {
        let out = cl.zeroed::<[u32; 4]>((ITEMS + shift) as usize);
        cl.run(kernel.args(&[&out, &shift]), ITEMS as usize);
        let expected =
            |id: u32| [1, 2, 3, 4].map(|by| if id.is_multiple_of(1000) { 0 } else { id * by });
        assert!(cl.read(&out).into_iter().skip(shift as usize).eq((0..ITEMS).map(expected)));
    }
}

test!(each_item_runs_once_while_variants_are_timed.only(Devices::Cpu).with(&[TWO_THREADS]));
fn each_item_runs_once_while_variants_are_timed(cl: &Cl) {
    const ITEMS: u32 = 1 << 17;
    let kernel = cl.kernel(
        "kernel void run(global const uint *next, global uint *out) {
            local uint ends[64];
            uint id = get_global_id(0), at = id;
            for (uint hops = id % 7; hops; hops--) at = next[at];
            ends[get_local_id(0)] = at;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] += ends[get_local_id(0) ^ 1];
        }",
    );
    let hop = |at: u32| (at * 77 + 5) % ITEMS;
    let next = cl.buffer(&(0..ITEMS).map(hop).collect::<Vec<_>>());
    let out = cl.zeroed::<u32>(ITEMS as usize);
    for _ in 0..3 {
        cl.run(kernel.args(&[&next, &out]), Range::grouped([ITEMS as usize], [64]));
    }
    let end = |id: u32| (0..id % 7).fold(id, |at, _| hop(at));
    assert!(cl.read(&out).into_iter().eq((0..ITEMS).map(|id| 3 * end(id ^ 1))));
}
