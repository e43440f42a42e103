//! Tests of work-items that wait for others of their own SIMD vector, or race with them.
//!
//! On the CPU, neighbouring work-items run in lockstep, so one that spins could hold up the one
//! that it waits for. Each kernel here requires a sub-group size, which rules out scalar code. If
//! one of them hangs, the test's time limit ends it.
//!
//! `test!` registers a test, which runs in a process of its own. `Cl` is its context and queue.

use sluice_tests::{Cl, Devices, Range, test};

const ITEMS: usize = 40;

/// Runs `body` on two groups of 40, with sub-groups of several sizes. It has the local id `me`, a
/// `volatile local` array `near`, and a `volatile global` array `far` for each group. Both start as
/// zeros. Checks that each work-item ends with `expected(me)` in its variable `result`.
#[track_caller]
fn check(cl: &Cl, body: &str, expected: impl Fn(i32) -> i32) {
    for size in [8, 32] {
        let kernel = cl.kernel(&format!(
            "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
            __attribute__((intel_reqd_sub_group_size({size})))
            kernel void run(global int *out, volatile global int *all, volatile global int *alias) {{
                volatile local int near[{ITEMS}];
                volatile global int *far = all + {ITEMS} * get_group_id(0);
                int me = get_local_id(0), last = {ITEMS} - 1, result = 0;
                near[me] = 0;
                BARRIER;
                {body}
                out[get_global_id(0)] = result;
            }}"
        ));
        let [out, all] = [(); 2].map(|()| cl.zeroed::<i32>(2 * ITEMS));
        cl.run(kernel.args(&[&out, &all, &all]), Range::grouped([2 * ITEMS], [ITEMS]));
        let expected: Vec<_> = (0..2 * ITEMS).map(|id| expected((id % ITEMS) as i32)).collect();
        assert_eq!(cl.read(&out), expected, "sub-groups of {size}: {body}");
    }
}

test!(lanes_take_a_spin_lock_in_turn.only(Devices::Cpu));
fn lanes_take_a_spin_lock_in_turn(cl: &Cl) {
    for (lock, unlock) in [
        ("while (atomic_cmpxchg(far, 0, 1));", "atomic_xchg(far, 0);"),
        ("while (atomic_xchg(near, 1));", "*near = 0;"),
        ("do while (*far); while (atomic_or(far, 1));", "atomic_and(far, 0);"),
        ("while (atomic_inc(near) > 0) atomic_dec(near);", "atomic_dec(near);"),
        ("while (atomic_inc(far));", "*far = 0;"),
        ("for (int turn = atomic_inc(far); far[1] != turn;);", "far[1]++;"),
        ("for (int old; old = *far & ~1, atomic_cmpxchg(far, old, old + 1) != old;);", "++*far;"),
        (
            "volatile int is_taken; do is_taken = atomic_xchg(far, 1); while (is_taken);",
            "*far = 0;",
        ),
    ] {
        let body = format!(
            "for (int round = 0; round < 1 + me % 3; round++) {{ {lock} far[2]++; {unlock} }}
            BARRIER;
            result = far[2];"
        );
        check(cl, &body, |_| (0..ITEMS as i32).map(|me| 1 + me % 3).sum());
    }
}

test!(a_lane_may_wait_for_any_other.only(Devices::Cpu));
fn a_lane_may_wait_for_any_other(cl: &Cl) {
    let from_last = |me| ITEMS as i32 - me;
    for chain in [
        "while (me < last && !(result = near[me + 1])); near[me] = ++result;",
        "while (*far != last - me); result = ++*far;",
        // The signal goes by another name for the same buffer.
        "while (*far != last - me); result = *far + 1; alias[far - all] = result;",
        // A private array, and a value of the spin loop itself, outlast the other lanes' turns.
        "int kept[2] = {me, 1}, spins = 0;
        while (*near != last - me) kept[++spins & 1] += 2;
        result = atomic_inc(near) + kept[0] + kept[1] - 2 * spins - me;",
    ] {
        check(cl, chain, from_last);
    }
    for sides in [
        "if (me & 1) while (!(result = far[me - 1])); else far[me] = result = 7;",
        "if (me & 1) far[me] = result = 7; else while (!(result = far[me + 1]));",
        // Each waits for a write that its neighbour makes only on a later trip.
        "for (int trip = 0; trip < 2 + *alias; trip++)
            if (trip + (me & 1) == 0) while (!(result = near[me + 1]));
            else if (trip & me) near[me] = result = 7;",
        "for (int trip = 0; trip < 1 + me % 2; trip++) while (trip && !near[me - 1]);
        near[me] = result = 7;",
    ] {
        check(cl, sides, |_| 7);
    }
}

test!(a_loop_may_have_several_entries.only(Devices::Cpu));
fn a_loop_may_have_several_entries(cl: &Cl) {
    let counts = "int left = me;
        if (me % 3 == 1) goto middle;
        while (left-- > 0) { result += 100; middle: result++; }";
    check(cl, counts, |me| 101 * me + i32::from(me % 3 == 1));
    let waits = "if (me & 1) goto look;
        do { far[1 + me % 2]++; look:; } while (*far != last - me);
        result = ++*far;";
    check(cl, waits, |me| ITEMS as i32 - me);
}

test!(no_update_by_compare_and_swap_is_lost.only(Devices::Cpu));
fn no_update_by_compare_and_swap_is_lost(cl: &Cl) {
    let swap = "old = seen, (seen = atomic_cmpxchg(at, old, as_int(as_float(old) + 1))) != old";
    for retries in [
        format!("int old, seen = *at; while ({swap});"),
        format!("int old, seen = 0; while ({swap});"),
        format!("int old, seen; do seen = *at; while ({swap});"),
        format!("int old, seen = *at; if ({swap}) if ({swap}) while ({swap});"),
    ] {
        for (space, array, index) in
            [("local", "near", "me % 3"), ("global", "far", "me % 3"), ("global", "far", "1")]
        {
            // What the work-items of a group replaced adds up to the same in any order.
            let body = format!(
                "volatile {space} int *at = {array} + {index};
                if (me % 4) {{ {retries} atomic_add(near + 9, as_float(old)); }}
                BARRIER;
                result = near[9];"
            );
            let sum_below = |count: i32| (0..count).sum::<i32>();
            check(cl, &body, |_| if index == "1" { sum_below(30) } else { 3 * sum_below(10) });
        }
    }
}
