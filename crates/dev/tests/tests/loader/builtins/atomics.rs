//! Tests that atomic functions lose no update under contention, and that they order other accesses
//! as they should.
//!
//! `test!` registers a test, which runs on the CPU and on a GPU. `Cl` is its context and queue.

use sluice_tests::{Cl, Range, test};

const ITEMS: usize = 4096;

/// Has each item apply every operation to `cells`, through `APPLY(operation, cell, operand)`.
fn check_updates(cl: &Cl, integer: &str, prelude: &str, options: &str) {
    let source = format!(
        "typedef {integer} T;
        {prelude}
        kernel void run(global long *out, global Cell *cells) {{
            T id = get_global_id(0), one = 1, top = one << (8 * sizeof(T) - 2);
            out[id] = APPLY(add, cells, one);
            APPLY(sub, cells + 1, id);
            APPLY(min, cells + 2, id - 7);
            APPLY(max, cells + 3, top + id);
            APPLY(or, cells + 4, one << id % 20);
            APPLY(xor, cells + 5, id * id);
            APPLY(and, cells + 6, ~(one << id % 5));
        }}
        kernel void widen(global long *out, global T *cells) {{
            out[get_global_id(0)] = cells[get_global_id(0)];
        }}"
    );
    let bits = if integer.ends_with("long") { 64 } else { 32 };
    let initial: Vec<u8> =
        (0..7).flat_map(|cell| vec![if cell == 6 { 0x7f } else { 0 }; bits / 8]).collect();
    let (program, cells, out) =
        (cl.program(source, options), cl.buffer(&initial), cl.zeroed::<i64>(ITEMS));
    cl.run(program.kernel("run").args(&[&out, &cells]), ITEMS);
    let mut tickets = cl.read(&out);
    tickets.sort();
    assert!(tickets.into_iter().eq(0..ITEMS as i64), "{integer}: each item sees its own count");

    cl.run(program.kernel("widen").args(&[&out, &cells]), 7);
    let (items, is_signed) = (ITEMS as i64, !integer.starts_with('u'));
    let unsigned = |value: i64| if is_signed || bits == 64 { value } else { value & 0xffff_ffff };
    let expected = [
        items,
        unsigned(-items * (items - 1) / 2),
        if is_signed { -7 } else { 0 },
        (1 << (bits - 2)) + items - 1,
        (1 << 20) - 1,
        (0..items).fold(0, |all, id| all ^ (id * id)),
        0x7f7f_7f7f_7f7f_7f7f >> (64 - bits) & !31,
    ];
    assert_eq!(cl.read(&out)[..7], expected, "{integer}");
}

test!(old_atomics_lose_no_update);
fn old_atomics_lose_no_update(cl: &Cl) {
    for (integer, prefix) in
        [("int", "atomic"), ("uint", "atom"), ("long", "atom"), ("ulong", "atom")]
    {
        let prelude = format!("typedef T Cell;\n#define APPLY(op, p, x) {prefix}_##op(p, (T)(x))");
        check_updates(cl, integer, &prelude, "");
    }
}

test!(c11_atomics_lose_no_update);
fn c11_atomics_lose_no_update(cl: &Cl) {
    for (integer, order) in
        [("int", "relaxed"), ("uint", "acq_rel"), ("long", "seq_cst"), ("ulong", "release")]
    {
        let prelude = format!(
            "typedef atomic_{integer} Cell;
            #define APPLY(op, p, x) atomic_fetch_##op##_explicit(p, (T)(x), memory_order_{order})"
        );
        check_updates(cl, integer, &prelude, "-cl-std=CL3.0");
    }
}

test!(compare_exchange_adds_floating_point);
fn compare_exchange_adds_floating_point(cl: &Cl) {
    let kernel = cl.kernel(
        "#define ADD(T, cell, x) { \\
            T old = atomic_load(cell); \\
            while (!atomic_compare_exchange_weak(cell, &old, old + x)) {} }
        kernel void run(global atomic_double *total) {
            local atomic_float part;
            if (get_local_id(0) == 0) atomic_init(&part, 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            ADD(float, &part, 0.5f)
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) {
                float sum = atomic_exchange(&part, 0);
                ADD(double, total, sum)
            }
        }",
    );
    let total = cl.zeroed::<f64>(1);
    cl.run(kernel.args(&[&total]), Range::grouped([ITEMS], [64]));
    assert_eq!(cl.read(&total), [ITEMS as f64 / 2.0]);
}

test!(a_flag_guards_plain_memory);
fn a_flag_guards_plain_memory(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global atomic_flag *lock, global int *count) {
            if (get_local_id(0) != 0) return;
            while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire)) {}
            ++*count;
            atomic_flag_clear_explicit(lock, memory_order_release);
        }",
    );
    let (lock, count) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
    cl.run(kernel.args(&[&lock, &count]), Range::grouped([ITEMS], [4]));
    assert_eq!((cl.read(&lock)[0], cl.read(&count)[0]), (0, ITEMS as i32 / 4));
}
