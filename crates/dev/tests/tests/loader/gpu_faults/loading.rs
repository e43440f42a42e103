//! Tests of how code gets to a GPU, whose driver loads a module only once no kernel runs.
//!
//! They run over the *stand-in*, an imitation of NVIDIA's driver library that needs no GPU. Its
//! kernels wait while their *gate*, an `int` on the host, is 0.

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Program, Range, call, create, setting, test};
use tempfile::TempDir;

use super::{Fixture, StandIn, gate, over_the_stand_in, word};
use crate::waiting::wait_until;

over_the_stand_in!(a_running_kernel_holds_up_no_build_and_no_first_launch, launch_while_busy);
fn launch_while_busy(cl: &Cl) {
    let (fixture, closed) = (Fixture::new(cl), gate(0));
    let long = fixture.launch("first", closed);
    wait_until(|| long.status() == CL_RUNNING);

    let other = Fixture::with(cl, cl.program("kernel void late(long gate) {}", ""));
    (0..3).for_each(|_| other.launch("late", gate(1)).wait());
    assert_eq!((long.status(), word(c"live_contexts").load(SeqCst)), (CL_RUNNING, 2));

    // A launch that follows the long one has no use for a spare context.
    let behind = fixture.gpu.launch(&other.kernel("late", gate(1)), 1, &[]);
    assert!(behind.status() > CL_RUNNING);
    closed.store(1, SeqCst);
    behind.wait();
}

test!(a_kernel_may_wait_for_the_first_launch_of_another.only(Devices::Gpu));
fn a_kernel_may_wait_for_the_first_launch_of_another(cl: &Cl) {
    let waiter = cl.kernel(
        "kernel void run(volatile global int *flag, global int *seen) {
            for (int turn = 0; turn < 1 << 26 && !*flag; turn++);
            *seen = *flag;
        }",
    );
    let setter = cl.kernel("kernel void run(global int *flag) { atomic_xchg(flag, 7); }");
    let (flag, seen) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
    let waiting = cl.queue.launch(waiter.args(&[&flag, &seen]), 1, &[]);
    wait_until(|| waiting.status() <= CL_RUNNING);
    cl.queue_on(cl.devices[0], 0).launch(setter.args(&[&flag]), 1, &[]).wait();
    assert_eq!(cl.read(&seen), [7]);
}

test!(count_assembling.subprocess());
fn count_assembling(cl: &Cl) {
    let fixture = Fixture::new(cl);
    let after_the_build = word(c"assembled").load(SeqCst);
    for items in [64, 128, 64] {
        fixture
            .gpu
            .launch(&fixture.kernel("first", gate(1)), Range::grouped([items], [32]), &[])
            .wait();
    }
    print!("{after_the_build} {}", word(c"assembled").load(SeqCst));
}

test!(only_launched_kernels_are_assembled_and_only_once.only(Devices::Cpu));
fn only_launched_kernels_are_assembled_and_only_once(_: &Cl) {
    let (stand_in, home) = (StandIn::new(), TempDir::new().unwrap());
    let cache = home.path().join("cache");
    let run = || stand_in.run(count_assembling, &[(setting::CACHE_DIR, cache.to_str().unwrap())]);
    assert_eq!([run(), run()], ["0 1", "0 0"]);
}

test!(ask_about_a_large_kernel.subprocess());
fn ask_about_a_large_kernel(cl: &Cl) {
    let kernel = |name, dimension| {
        let steps = "x = (x ^ x >> 7) * 3 + gate; ".repeat(1000);
        let body = format!("long x = out[get_global_id({dimension})]; {steps} *out = x;");
        format!("kernel void {name}(long gate, global long *out) {{ {body} }}")
    };
    // The first has two dimensions, so it is never compiled ahead.
    let fixture = Fixture::with(cl, cl.program(&(kernel("slow", 1) + &kernel("large", 0)), ""));
    let (large, mut size) = (fixture.program.kernel("large"), 0usize);
    let (name, into) = (CL_KERNEL_WORK_GROUP_SIZE, (&raw mut size).cast());
    let asked = call!(clGetKernelWorkGroupInfo(large.0, cl.devices[0], name, 8, into, null_mut()));
    assert_eq!(asked, CL_SUCCESS);
    let (slow, out) = (fixture.program.kernel("slow"), cl.zeroed::<i64>(64));
    fixture.gpu.launch(slow.args(&[&(gate(1).as_ptr() as u64), &out]), 64, &[]).wait();
    wait_until(|| word(c"assembled").load(SeqCst) == 2);
}

test!(a_large_kernel_that_was_asked_about_is_compiled_ahead.only(Devices::Cpu));
fn a_large_kernel_that_was_asked_about_is_compiled_ahead(_: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    StandIn::new().run(ask_about_a_large_kernel, &[(setting::CACHE_DIR, cache.to_str().unwrap())]);
}

over_the_stand_in!(bad_inline_assembly_fails_the_build_unless_it_is_dead, build_assembly);
fn build_assembly(cl: &Cl) {
    for (is_live, expected) in [(1, CL_BUILD_PROGRAM_FAILURE), (0, CL_SUCCESS)] {
        let source = format!(
            r#"void maybe(int is_live) {{ if (is_live) asm volatile("no.such.instruction;"); }}
            kernel void run(void) {{ maybe({is_live}); }}"#
        );
        let (text, length) = (source.as_ptr().cast(), source.len());
        let program =
            Program::from_raw(create!(clCreateProgramWithSource(cl.context, 1, &text, &length)));
        let code = call!(clBuildProgram(
            program.0,
            1,
            cl.devices.as_ptr(),
            null(),
            None,
            std::ptr::null_mut()
        ));
        assert_eq!(code, expected, "{}", program.log(cl.devices[0]));
    }
}
