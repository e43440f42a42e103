//! Tests of the message for a child that is refused, when its kernel ignores the error.
//!
//! In kernels, `Q` is the default queue, `ONE` is a range of one work-item, and `NOW` is the flag
//! `CLK_ENQUEUE_FLAGS_NO_WAIT`.

use sluice_tests::{Cl, test};

use super::{PRELUDE, run};

test!(an_ignored_refusal_is_reported_once_for_each_kernel);
fn an_ignored_refusal_is_reported_once_for_each_kernel(cl: &Cl) {
    let source = "
        int spawn(global int *out) { return enqueue_kernel(Q, NOW, ONE, ^{ *out = 1; }); }
        kernel void careless(global int *out) { spawn(out); }
        kernel void forgetful(global int *out) { int unused = spawn(out); }
        kernel void careful(global int *out) { if (spawn(out) != CLK_SUCCESS) *out = 2; }";
    let (program, out) =
        (cl.program([PRELUDE, source].concat(), "-cl-std=CL2.0"), cl.zeroed::<i32>(1));
    for name in ["careless", "careful", "forgetful", "careless"] {
        cl.run(program.kernel(name).args(&[&out]), 1000);
    }
    assert_eq!(cl.read(&out), [2]);
    let messages = cl.messages();
    assert_eq!(messages.len(), 2, "{messages:?}");
    for (message, name) in messages.iter().zip(["`careless`", "`forgetful`"]) {
        assert!(message.contains(name) && message.contains("no default device queue"), "{message}");
    }
}

test!(the_report_gives_the_cause_at_any_depth);
fn the_report_gives_the_cause_at_any_depth(cl: &Cl) {
    for (call, cause) in [
        ("Q, NOW, ndrange_1D(1 << 20, 1 << 20), ^{}", "CLK_INVALID_NDRANGE"),
        ("Q, NOW, ONE, 1, &stale, NULL, ^{}", "CLK_INVALID_EVENT_WAIT_LIST"),
        ("Q, NOW, ONE, ^(local void *unused) {}, (uint)*out", "CLK_INVALID_ARG_SIZE"),
        ("Q, NOW, ONE, ^(local void *unused) {}, 1u << 30", "CLK_OUT_OF_RESOURCES"),
        ("Q, 9, ONE, ^{}", "CLK_ENQUEUE_FAILURE"),
    ] {
        let source = format!(
            "kernel void run(global int *out) {{
                enqueue_kernel(Q, NOW, ONE, ^{{
                    clk_event_t stale = CLK_NULL_EVENT;
                    enqueue_kernel({call});
                    *out = 1;
                }});
            }}"
        );
        assert_eq!(run(cl, &source, 1, 1), [1]);
        assert!(cl.messages().last().is_some_and(|it| it.contains(cause)), "{cause}");
    }
}
