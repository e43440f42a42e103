//! Tests of values that are live across barriers, and of work-items that wait for one another. The
//! CPU runs a group's work-items in loops between barriers, so it must save such values.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue.

use sluice_tests::{Cl, Devices, Range, test};

/// Runs `body` on two groups of 64. It has the local id `me`, a `local` variable `shared` that
/// starts as 0, and `out` with 128 zeros. Returns what the first group left in its half of `out`,
/// having checked that the second did the same.
#[track_caller]
fn first_group(cl: &Cl, body: &str) -> Vec<i32> {
    let kernel = cl.kernel(&format!(
        "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
        kernel void run(global int *all) {{
            local int shared;
            global int *out = all + 64 * get_group_id(0);
            int me = get_local_id(0);
            if (me == 0) shared = 0;
            BARRIER;
            {body}
        }}"
    ));
    let out = cl.zeroed::<i32>(128);
    cl.run(kernel.args(&[&out]), Range::grouped([128], [64]));
    let mut first = cl.read(&out);
    assert_eq!(first.split_off(64), first, "{body}");
    first
}

test!(each_item_keeps_the_result_of_its_local_atomic);
fn each_item_keeps_the_result_of_its_local_atomic(cl: &Cl) {
    for take_slot in [
        "atomic_inc(&shared)",
        "-atomic_dec(&shared)",
        "atomic_add(&shared, 2) / 2",
        "atomic_fetch_add((local atomic_int *)&shared, 1)",
        "atomic_fetch_add((atomic_int *)(generic int *)&shared, 1)",
        "({ int seen = 0, old; while ((old = atomic_cmpxchg(&shared, seen, seen + 1)) != seen)
            seen = old; old; })",
    ] {
        let body = format!("int slot = {take_slot}; BARRIER; out[slot] = 1;");
        assert_eq!(first_group(cl, &body), [1; 64], "{take_slot}");
    }
    for claim in
        ["atomic_xchg(&shared, 1)", "atomic_or(&shared, 1)", "atomic_cmpxchg(&shared, 0, 1)"]
    {
        let body = format!("int was_taken = {claim}; BARRIER; out[me] = !was_taken;");
        assert_eq!(first_group(cl, &body).iter().sum::<i32>(), 1, "{claim}");
    }
}

test!(an_item_keeps_what_it_read_before_it_overwrote_that);
fn an_item_keeps_what_it_read_before_it_overwrote_that(cl: &Cl) {
    for place in ["shared", "out[63]"] {
        let body = format!(
            "int old = {place}; if (me == 0) {place} = old + 5; BARRIER;
            if (me == 0) out[0] = old + 1, out[1] = {place};"
        );
        assert_eq!(first_group(cl, &body)[..2], [1, 5], "{place}");
    }
}

test!(many_barriers_may_each_be_skipped);
fn many_barriers_may_each_be_skipped(cl: &Cl) {
    // The compiler can see that the first test is the same for the whole group, but not the second.
    for is_wanted in ["shared + step % 3", "out[me] + step % 3"] {
        let step = format!(
            "if ({is_wanted}) {{
                ring[me] = value; BARRIER; value = ring[(me + 1) % 64]; BARRIER;
            }}
            if (me <= step) value += step;
            step++;"
        );
        let body = format!(
            "local int ring[64]; int step = 0, value = me;
            for (int round = 0; round < 2 + shared; round++) {{ {} }}
            out[me] = work_group_scan_inclusive_add(value);",
            step.repeat(12)
        );
        let mut values: Vec<i32> = (0..64).collect();
        for step in 0..24 {
            values.rotate_left((step % 3 != 0).into());
            values[..=step].iter_mut().for_each(|value| *value += step as i32);
        }
        (1..64).for_each(|item| values[item] += values[item - 1]);
        assert_eq!(first_group(cl, &body), values, "{is_wanted}");
    }
}

test!(a_scan_is_in_order_after_items_have_waited_for_each_other);
fn a_scan_is_in_order_after_items_have_waited_for_each_other(cl: &Cl) {
    let body = "
        if (me == 63) atomic_inc(&shared);
        for (int spins = 0; me == 0 && spins < 1 << 20 && !atomic_or(&shared, 0); spins++) {}
        out[me] = work_group_scan_exclusive_add(1);";
    assert_eq!(first_group(cl, body), (0..64).collect::<Vec<_>>());
}

test!(items_that_wait_in_different_loops_all_get_turns.only(Devices::Cpu));
fn items_that_wait_in_different_loops_all_get_turns(cl: &Cl) {
    // Three items pass a token round, each in a loop of its own. The bound ends a failed run.
    let pass = |item: i32| {
        format!(
            "for (int spins = 0; me == {item} && out[me] < 5 && spins < 1 << 20; spins++)
                if (atomic_or(&shared, 0) % 3 == {}) out[me]++, atomic_inc(&shared);",
            2 - item
        )
    };
    assert_eq!(first_group(cl, &[0, 1, 2].map(pass).concat())[..4], [5, 5, 5, 0]);
}

test!(an_item_may_wait_by_way_of_memory.only(Devices::Cpu));
fn an_item_may_wait_by_way_of_memory(cl: &Cl) {
    let body = "
        for (int spins = 0; me == 0 && !out[out[1]] && spins < 1 << 20; spins++)
            out[0] = atomic_max(&shared, 0);
        if (me == 63) atomic_add(&shared, 7);";
    assert_eq!(first_group(cl, body)[0], 7);
}

test!(an_item_may_wait_with_a_fence_in_place_of_volatile.only(Devices::Cpu));
fn an_item_may_wait_with_a_fence_in_place_of_volatile(cl: &Cl) {
    let body = "
        if (me == 63) atomic_xchg(&shared, 7);
        for (int spins = 0; !shared && spins < 1 << 20; spins++) mem_fence(CLK_LOCAL_MEM_FENCE);
        out[me] = shared;";
    assert_eq!(first_group(cl, body), [7; 64]);
}
