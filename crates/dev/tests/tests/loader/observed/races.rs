//! Tests of the check `child-result-race`, which finds data races between a child kernel and its
//! parent or its siblings. `random_races` covers the ways in which enqueues and events combine.
//!
//! A *finding* is a problem that the tool `sluice check` reports. Each kernel states those that it
//! must give, in `// found:` comments. In kernels, `Q` is the default queue, `ONE` a range of one
//! work-item, and `ID` the global id. `NOW`, `GROUP` and `LATER` are the enqueue flags not to wait,
//! to wait for the parent's work-group, and to wait for the parent kernel.

use sluice_abi::observe::Kind;
use sluice_tests::{Cl, Devices, Range, setting, test};

use super::{NOTICES, check, check_with, launch};

const ONE_THREAD: &[(&str, &str)] = &[(setting::THREADS, "1")];

test!(a_parent_cannot_read_its_childrens_results.only(Devices::Cpu));
fn a_parent_cannot_read_its_childrens_results(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        for (int i = 1; i <= 8; i++)
            enqueue_kernel(Q, NOW, ONE, // note: the child is enqueued here, with `CLK_ENQUEUE_FLAGS_NO_WAIT`
                           ^{ out[i] = i; }); // note: its child writes it here
        for (int i = 1; i <= 8; i++)
            out[0] += out[i]; // found: `run` reads `out[*]` while its child may write it
    }";
    let findings = check(cl, source, 1);
    assert_eq!((findings[0].kind, findings[0].count), (Kind::ChildResultRace, 8));
}

test!(a_write_after_the_enqueue_is_found_though_it_came_first.only(Devices::Cpu).with(ONE_THREAD));
fn a_write_after_the_enqueue_is_found_though_it_came_first(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        out[2] = 1;
        enqueue_kernel(Q, NOW, ONE, ^{ out[0] = out[1] + out[2]; }); // note: its child reads it here
        out[1] = 1; // found: `run` writes `out[1]` while its child may read it
    }";
    check(cl, source, 1);
}

test!(waiting_for_the_parent_does_not_order_siblings.only(Devices::Cpu));
fn waiting_for_the_parent_does_not_order_siblings(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, NOW, ndrange_1D(8), ^{ out[ID] = 1; }); // note: a sibling writes it here
        enqueue_kernel(Q, LATER, ONE, ^{ out[8] = out[7]; }); // found: a child reads `out[7]` while a sibling may write it
    }";
    check(cl, source, 1);
}

test!(siblings_that_add_to_one_total_are_one_finding.only(Devices::Cpu));
fn siblings_that_add_to_one_total_are_one_finding(cl: &Cl) {
    let source = "global int total;
    kernel void run(global int *out) {
        enqueue_kernel(Q, NOW, ONE, ^{ total += 1; }); // found: a child * `total` while a sibling may write it
    }";
    assert!(check(cl, source, 1000)[0].count >= 999);
}

test!(atomics_race_only_with_plain_accesses.only(Devices::Cpu));
fn atomics_race_only_with_plain_accesses(cl: &Cl) {
    let source = "kernel void run(volatile global int *out) {
        enqueue_kernel(Q, NOW, ONE, ^{ out[2 + atomic_inc(out)] = 1; atomic_inc(out + 1); });
        atomic_max(out, 0);
        if (ID == 0) out[63] = out[1]; // found: `run` reads `out[1]` while its child may atomically update it
    }";
    check(cl, source, 50);
}

test!(another_work_items_write_needs_a_barrier_or_a_flag.only(Devices::Cpu));
fn another_work_items_write_needs_a_barrier_or_a_flag(cl: &Cl) {
    // The child of the last work-item of two groups of 16 reads what work-item `from` writes.
    let barrier = "barrier(CLK_GLOBAL_MEM_FENCE);";
    for (between, flag, from, is_race) in [
        ("", "NOW", 31, false),
        ("", "NOW", 30, true),
        (barrier, "NOW", 16, false),
        (barrier, "NOW", 15, true),
        ("sub_group_barrier(CLK_GLOBAL_MEM_FENCE);", "NOW", 30, false),
        ("", "GROUP", 16, false),
        ("", "GROUP", 15, true),
        ("", "LATER", 0, false),
    ] {
        let found = if is_race {
            "// found: `run` writes `out[*]` while its child may read it"
        } else {
            ""
        };
        let source = format!(
            "kernel void run(global int *out) {{
                {barrier} out[ID] = 1; {found}
                {between}
                if (ID == 31) enqueue_kernel(Q, {flag}, ONE, ^{{ out[32] = out[{from}]; }});
                {barrier}
            }}"
        );
        check(cl, &source, Range::grouped([32], [16]));
    }
}

test!(neighbouring_bytes_do_not_race.only(Devices::Cpu));
fn neighbouring_bytes_do_not_race(cl: &Cl) {
    let source = "kernel void run(global uchar *out) {
        int at = 3 * ID;
        enqueue_kernel(Q, NOW, ndrange_1D(2), ^{ out[at + ID] += out[255]; });
        out[at + 2] = out[255];
    }";
    check(cl, source, 80);
}

test!(wide_children_race_only_where_they_overlap.only(Devices::Cpu));
fn wide_children_race_only_where_they_overlap(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, NOW, ndrange_1D(5000), ^{ out[ID] = 1; });
        enqueue_kernel(Q, NOW, ndrange_1D(5000), ^{ out[4000 + ID] = 2; });
        enqueue_kernel(Q, NOW, ndrange_1D(1000), ^{ out[9000 + ID] = 3; });
    }";
    let findings = launch(cl, source, 1, &[&cl.zeroed::<i32>(10_000)]);
    assert_eq!(findings.iter().map(|finding| finding.count).collect::<Vec<_>>(), [1000]);
}

test!(two_arguments_may_be_one_buffer.only(Devices::Cpu));
fn two_arguments_may_be_one_buffer(cl: &Cl) {
    let source = "kernel void run(global const int *in, global int *out) {
        enqueue_kernel(Q, NOW, ONE, ^{ out[0] = 1; });
        out[1] = in[32]; // found: `run` reads `*` while its child may write it
    }";
    let all = cl.zeroed::<i32>(64);
    check_with(cl, source, 1, &[&all, &all.part(32..64)]);
}

test!(a_pointer_may_reach_a_child_through_memory.only(Devices::Cpu));
fn a_pointer_may_reach_a_child_through_memory(cl: &Cl) {
    let source = "global int *global shared;
    kernel void run(global int *out) {
        shared = out;
        enqueue_kernel(Q, NOW, ONE, ^{ shared[1] = 1; });
        printf(\"%d\", out[1] * 0); // found: `run` reads `out[1]` while its child may write it
    }";
    check(cl, source, 1);
}

test!(the_last_child_to_count_itself_sees_the_others_results.only(Devices::Cpu));
fn the_last_child_to_count_itself_sees_the_others_results(cl: &Cl) {
    for (count, found) in [
        ("atomic_fetch_add((global atomic_int *)out, 1)", ""),
        ("(mem_fence(CLK_GLOBAL_MEM_FENCE), atomic_inc(out))", ""),
        ("atomic_inc(out)", "// found: a child reads `out[*]` while a sibling may write it"),
    ] {
        let source = format!(
            "kernel void run(global int *out) {{
                int at = 2 + ID;
                enqueue_kernel(Q, NOW, ONE, ^{{
                    out[at] = 1;
                    if ({count} == 49)
                        for (int i = 2; i < 52; i++) out[1] += out[i]; {found}
                }});
            }}"
        );
        check(cl, &source, 50);
    }
}

test!(long_chains_and_wide_joins_take_linear_time.only(Devices::Cpu));
fn long_chains_and_wide_joins_take_linear_time(cl: &Cl) {
    let source = "#define N 30000
    void descend(global int *a, int n) {
        a[n] = a[n / 2] + a[0];
        if (n < N) enqueue_kernel(Q, LATER, ONE, ^{ descend(a, n + 1); });
    }
    kernel void run(global int *a, global int *b, global int *c) {
        descend(a, 0);
        clk_event_t last, next, both[2];
        enqueue_kernel(Q, NOW, ONE, 0, NULL, &last, ^{ b[0] = 1; });
        enqueue_marker(Q, 1, &last, both);
        for (int n = 1; n <= N; n++, last = next) {
            enqueue_kernel(Q, NOW, ONE, 1, &last, &next, ^{ b[n] = b[n / 2] + b[0]; });
            release_event(last);
            enqueue_kernel(Q, NOW, ONE, 0, NULL, both + 1, ^{ c[n] = n; });
            enqueue_marker(Q, 2, both, &last);
            release_event(both[0]), release_event(both[1]);
            both[0] = last;
        }
        enqueue_kernel(Q, NOW, ONE, 1, both, NULL, ^{ for (int n = N; n > 0; n -= 2) c[0] += c[n]; });
        release_event(last), release_event(both[0]);
    }";
    let [a, b, c] = [(); 3].map(|()| cl.zeroed::<i32>(30_001));
    check_with(cl, source, 1, &[&a, &b, &c]);
    assert!(NOTICES.lock().unwrap().is_empty());
}
