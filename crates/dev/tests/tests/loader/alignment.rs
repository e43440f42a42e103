//! Tests that a kernel's variables are aligned as their types and attributes ask.
//!
//! `test!` registers a test, which runs on the CPU and on a GPU. `Cl` is its context and queue.
//! `Range::grouped` takes a global and a local size.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Range, test};

test!(every_kind_of_variable_is_aligned_as_it_asks);
fn every_kind_of_variable_is_aligned_as_it_asks(cl: &Cl) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    // `at` is volatile so that the compiler cannot fold the test from the declared alignment.
    let source = "
        #define ALIGNED __attribute__((aligned(ALIGN)))
        #define CHECK(kind, array) \
            { volatile size_t at = (size_t)array; if (at % ALIGN) atomic_or(wrong, 1 << kind); }
        typedef struct ALIGNED { int cells[3]; } Typed;
        global char before = 1;
        global int filled[3] ALIGNED = {1}, zeroed[3] ALIGNED;
        constant int table[3] ALIGNED = {1, 2, 3};
        kernel void check(global int *wrong) {
            int me = get_local_id(0), own[5] ALIGNED;
            local char odd[3];
            local int shared[40] ALIGNED;
            local Typed typed;
            Typed own_typed;
            odd[me % 3] = before, shared[me] = me;
            for (int i = 0; i < 5; i++) own[i] = me + i;
            MEET;
            CHECK(0, own) CHECK(1, shared) CHECK(2, &typed) CHECK(3, &own_typed)
            CHECK(4, filled) CHECK(5, zeroed) CHECK(6, table)
            if (own[me % 5] != me + me % 5 || shared[me] != me || odd[me % 3] != 1 ||
                table[me % 3] != me % 3 + 1 || filled[me % 3] != !(me % 3) || zeroed[me % 3])
                atomic_or(wrong, 1 << 7);
        }
        kernel void parent(global int *wrong) {
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(120, 40), ^{ check(wrong); });
        }";
    for align in [32, 128, 256, 8192] {
        for meet in ["", "barrier(CLK_LOCAL_MEM_FENCE)"] {
            let program =
                cl.program(source, &format!("-cl-std=CL2.0 -DALIGN={align} -DMEET={meet}"));
            for (name, items) in [("check", 120), ("parent", 40)] {
                let wrong = cl.zeroed::<i32>(1);
                cl.run(program.kernel(name).args(&[&wrong]), Range::grouped([items], [40]));
                assert_eq!(cl.read(&wrong), [0], "a bit for each kind, in {name}: {align} {meet}");
            }
        }
    }
}

test!(an_array_of_scalars_may_be_used_as_vectors);
fn an_array_of_scalars_may_be_used_as_vectors(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global int8 *out) {
            local int first;
            local int cells[64];
            int me = get_local_id(0);
            if (me == 0) first = 1;
            ((local int8 *)cells)[me] = me;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = ((local int8 *)cells)[me ^ 1] + first;
        }",
    );
    let out = cl.zeroed::<[i32; 8]>(8);
    cl.run(kernel.args(&[&out]), Range::grouped([8], [8]));
    assert_eq!(cl.read(&out), [2, 1, 4, 3, 6, 5, 8, 7].map(|value| [value; 8]));
}
