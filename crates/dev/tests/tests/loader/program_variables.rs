//! Tests that all of a program's kernels see the same program-scope variables, though on the CPU
//! each is compiled apart, and again for other launches.
//!
//! `test!` registers a test, which runs in a process of its own on the CPU and on a GPU, unless
//! `only` names one. `Cl` is its context and queue. A function marked `subprocess` runs only when a
//! test starts it in another process.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Program, setting, test};
use tempfile::TempDir;

const SOURCE: &str = "
    constant int primes[] = {2, 3, 5, 7};
    global int total = 100, zeros[1000];
    global int *global pointer = &zeros[7];
    constant int *global prime = &primes[1];
    global int *constant places[] = {&total, &zeros[7]};
    int count(void) { static global int calls; return atomic_inc(&calls); }

    kernel void change(global int *out) {
        atomic_inc(&total), count();
        zeros[get_global_id(0) + 10] = 1;
        if (get_global_id(0) == 0) *pointer += 4, prime++;
    }
    kernel void look(global int *out) {
        int seen[] = {*places[out[0]], *places[out[0] + 1], zeros[15], prime - primes, *prime, count()};
        for (int i = 0; i < 6; i++) out[i] = seen[i];
    }
    kernel void unused(global int *out) { *out = total; }";

fn look(cl: &Cl, program: &Program) -> Vec<i32> {
    let out = cl.zeroed(6);
    cl.run(program.kernel("look").args(&[&out]), 1);
    cl.read(&out)
}

test!(kernels_share_variables_but_programs_do_not);
fn kernels_share_variables_but_programs_do_not(cl: &Cl) {
    let [first, second] = [(); 2].map(|()| cl.program(SOURCE, "-cl-std=CL2.0"));
    let (change, unused) = (first.kernel("change"), cl.zeroed::<i32>(1));
    // On the CPU, these need different code.
    [1, 512].into_iter().for_each(|items| cl.run(change.args(&[&unused]), items));
    assert_eq!(look(cl, &first), [613, 8, 1, 3, 7, 513]);
    assert_eq!(look(cl, &second), [100, 0, 0, 1, 3, 0]);
    drop((first, change));
    assert_eq!(look(cl, &cl.program(SOURCE, "-cl-std=CL2.0")), [100, 0, 0, 1, 3, 0]);
}

test!(a_child_kernel_sees_its_parents_variables);
fn a_child_kernel_sees_its_parents_variables(cl: &Cl) {
    let source = "global int sum;
        void (^const add)(void) = ^{ atomic_add(&sum, 2); };
        kernel void parent(void) {
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(50), add);
        }
        kernel void look(global int *out) { add(); *out = sum; }";
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let program = cl.program(source, "-cl-std=CL2.0");
    cl.run(&program.kernel("parent"), 1);
    assert_eq!(look(cl, &program)[0], 102);
}

test!(looks_once.subprocess());
fn looks_once(cl: &Cl) {
    assert_eq!(look(cl, &cl.program(SOURCE, "-cl-std=CL2.0"))[0], 100);
}

test!(only_the_kernels_that_are_launched_are_compiled.only(Devices::Cpu));
fn only_the_kernels_that_are_launched_are_compiled(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    let settings = [(setting::CACHE_DIR, cache.to_str().unwrap()), (setting::LOG, "info")];
    for expected in ["compiling `look`", "found `look`"] {
        let log = String::from_utf8(cl.subprocess(looks_once, &settings).stderr).unwrap();
        assert!(log.contains(expected) && !log.contains("`unused`"), "{log}");
    }
}
