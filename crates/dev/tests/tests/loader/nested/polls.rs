//! Tests of kernels that poll memory for another kernel's write. Their loops are bounded, so that a
//! failure cannot hold a GPU, but for one test that runs only on the CPU.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::{Cl, Devices, Range, setting, test};

use super::run;

const ONE_THREAD: &[(&str, &str)] = &[(setting::THREADS, "1")];

const AWAIT: &str = "
    int await(volatile global int *flag, int value) {
        for (int look = 0; *flag < value; look++) if (look == 2000000) return 0;
        return 1;
    }";

test!(parents_poll_for_their_children.with(ONE_THREAD));
fn parents_poll_for_their_children(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        global int *flag = out + get_global_id(0);
        int seen = 0;
        for (int step = 1; step <= 5; step++) {
            enqueue_kernel(Q, NOW, ONE, ^{ enqueue_kernel(Q, LATER, ONE, ^{ *flag = step; }); });
            seen += await(flag, step);
        }
        *flag = 10 * seen;
    }";
    assert_eq!(run(cl, &[AWAIT, source].concat(), 3000, 3000), [50; 3000]);
}

test!(siblings_poll_for_each_other.with(ONE_THREAD));
fn siblings_poll_for_each_other(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        for (int side = 0; side < 2; side++)
            enqueue_kernel(Q, NOW, ONE, ^{
                for (int turn = side; turn < 40 && await(out, turn); turn += 2) atomic_inc(out);
            });
    }";
    assert_eq!(run(cl, &[AWAIT, source].concat(), 1, 1), [40]);
}

test!(a_poller_and_a_chain_take_turns.with(ONE_THREAD));
fn a_poller_and_a_chain_take_turns(cl: &Cl) {
    let source = "
        void repeat(global int *out, int left) {
            atomic_max(out, 1);
            if (atomic_or(out + 1, 0)) out[2] = 1;
            else if (left) enqueue_kernel(Q, NOW, ONE, ^{ repeat(out, left - 1); });
        }
        kernel void run(global int *out) {
            enqueue_kernel(Q, NOW, ONE, ^{ repeat(out, 100000); });
            atomic_xchg(out + 1, await(out, 1));
        }";
    assert_eq!(run(cl, &[AWAIT, source].concat(), 1, 3), [1, 1, 1]);
}

test!(a_group_polls_through_one_item.with(ONE_THREAD));
fn a_group_polls_through_one_item(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int seen;
        global int *flag = out + get_group_id(0);
        if (get_local_id(0) == 0) enqueue_kernel(Q, NOW, ONE, ^{ atomic_xchg(flag, 9); });
        int copy = 0;
        for (int look = 0; !copy && look < 20000000; look++) {
            if (get_local_id(0) == 0) seen = atomic_or(flag, 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            copy = seen;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[4 + get_global_id(0)] = copy;
    }";
    assert_eq!(run(cl, source, Range::grouped([160], [40]), 164), [9; 164]);
}

test!(every_form_of_poll_ends.only(Devices::Cpu).with(ONE_THREAD));
fn every_form_of_poll_ends(cl: &Cl) {
    for poll in [
        "while (!*(volatile global int *)out);",
        "while (atomic_load((global atomic_int *)out) == 0);",
        "while (atomic_cmpxchg(out, 1, 1) != 1);",
        "while (out[0] != 1) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "while (out[0] == 0) {}",
    ] {
        assert_sees_its_child(cl, poll);
    }
}

// A bounded loop of plain reads with no fence is not a poll, so that form is left out.
test!(every_form_of_bounded_poll_sees_its_child.with(ONE_THREAD));
fn every_form_of_bounded_poll_sees_its_child(cl: &Cl) {
    for (is_unset, body) in [
        ("!*(volatile global int *)out", ""),
        ("atomic_load((global atomic_int *)out) == 0", ""),
        ("atomic_cmpxchg(out, 1, 1) != 1", ""),
        ("out[0] != 1", "mem_fence(CLK_GLOBAL_MEM_FENCE);"),
    ] {
        let poll = format!("for (int look = 0; {is_unset} && look < 2000000; look++) {{ {body} }}");
        assert_sees_its_child(cl, &poll);
    }
}

/// Runs a parent that reads its child's result after the loop `poll`, which watches `out[0]`.
fn assert_sees_its_child(cl: &Cl, poll: &str) {
    let source = format!(
        "kernel void run(global int *out) {{
            enqueue_kernel(Q, NOW, ONE, ^{{ out[1] = 5; atomic_xchg(out, 1); }});
            {poll}
            out[2] = *(volatile global int *)(out + 1);
        }}"
    );
    assert_eq!(run(cl, &source, 1, 3), [1, 5, 5], "{poll}");
}
