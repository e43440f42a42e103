//! Tests of `printf` in kernels. The kernels run in a subprocess, whose standard output is
//! compared.
//!
//! `test!` registers a test, which runs on the CPU and on a GPU. `Cl` is its context and queue. A
//! function marked `subprocess` runs only when a test starts it in another process. `cl.messages()`
//! is what the context's callback has been told. A *child* is a kernel that another enqueues.

use sluice_tests::sys::CL_QUEUE_ON_DEVICE_DEFAULT;
use sluice_tests::{Cl, test};

/// Arguments of `printf`, and what they print.
const CALLS: &[(&str, &str)] = &[
    (r#""plain, 100%% and 5%y""#, "plain, 100% and 5%y"),
    (r#""%d %5i|%-5u|%#x %03o %c", -one, 42, 7u, 255, 8, 'z'"#, "-1    42|7    |0xff 010 z"),
    (
        r#""%hhd %hu %ld %lx %zu", 255, -one, -5l << 40, -1ul, sizeof(int)"#,
        "-1 65535 -5497558138880 ffffffffffffffff 4",
    ),
    (
        r#""%f %.2e %+g %a %F", 1.5f * one, 12345.678, 0.25, 1.0, INFINITY"#,
        "1.500000 1.23e+04 +0.25 0x1p+0 INF",
    ),
    (r#""%*d|%-*.*f|%.*f", 4, one, 6, 2, 0.5, -1, 0.5"#, "   1|0.50  |0.500000"),
    (
        r#""%s|%8s|%.3s|%s", "", "eight ch", "abcdef", one ? "longer than a word" : "no""#,
        "|eight ch|abc|longer than a word",
    ),
    (
        r#""%s|%s|%-7s|%s", own, shared, in + 6, one ? (char *)shared : (char *)own"#,
        "private|local|global |local",
    ),
    (r#""%%%.2s|%*.*s|%.s|%.*s", unended, 4, 3, unended, unended, -1, own"#, "%ab| abc||private"),
    (r#""%p %d", (global char *)(size_t)(16 * one), one"#, "0x10 1"),
    (r#""%.1v4hlf %v3hhd", (float4)(1, 2, 3, 4), (char3)(-one, 0, 1)"#, "1.0,2.0,3.0,4.0 -1,0,1"),
    (
        r#""%#v2hx %v2lu %v2lg", (ushort2)(1, 65535), (ulong2)one, (double2)0.5"#,
        "0x1,0xffff 1,1 0.5,0.5",
    ),
];

fn printed_by(cl: &Cl, body: impl Fn(&Cl)) -> String {
    String::from_utf8(cl.subprocess(body, &[]).stdout).unwrap()
}

/// Makes each of [`CALLS`], with `prefix` before its format.
fn print_each_call(cl: &Cl, prefix: &str) {
    let call = |(call, _): &(&str, _)| format!(r#"printf({prefix}{call}); say("\n");"#);
    let source = format!(
        r#"void say(constant char *format) {{ printf(format); }}
        kernel void run(int one, global const char *in) {{
            char own[] = "private", unended[] = {{'a', 'b', 'c'}};
            local char shared[6];
            for (int i = 0; i < 6; i++) shared[i] = "local"[i];
            {}
        }}"#,
        String::from_iter(CALLS.iter().map(call)),
    );
    let kernel = cl.program(source, "-cl-std=CL2.0").kernel("run");
    cl.run(kernel.args(&[&1, &cl.buffer(b"it is global\0")]), 1);
    println!("the event is complete");
}

test!(prints_with_literal_formats.subprocess());
fn prints_with_literal_formats(cl: &Cl) {
    print_each_call(cl, "");
}

test!(prints_with_chosen_formats.subprocess());
fn prints_with_chosen_formats(cl: &Cl) {
    print_each_call(cl, r#"!one ? "another %s" : "#);
}

test!(conversions_print_before_the_event_completes);
fn conversions_print_before_the_event_completes(cl: &Cl) {
    let expected: Vec<_> =
        CALLS.iter().map(|call| call.1).chain(["the event is complete"]).collect();
    assert_eq!(Vec::from_iter(printed_by(cl, prints_with_literal_formats).lines()), expected);
    assert_eq!(Vec::from_iter(printed_by(cl, prints_with_chosen_formats).lines()), expected);
}

test!(prints_each_items_own_format.subprocess());
fn prints_each_items_own_format(cl: &Cl) {
    let source = r#"
        constant char *constant table[] = {"%02d table %s\n", "%02d cut %.1s\n", "%02d alone\n"};
        kernel void run(constant char *given) {
            int id = get_global_id(0);
            char name[12] = {0};
            for (int i = 0; i < 1 + id % 11; i++) name[i] = 'a' + id % 26;
            printf(id % 4 == 3 ? given : table[id % 4], id, name);
        }"#;
    let program = cl.program(source, "-Werror");
    cl.run(program.kernel("run").args(&[&cl.buffer(b"%02d given %s\n\0")]), 70);
}

test!(each_work_item_may_have_its_own_format_and_string);
fn each_work_item_may_have_its_own_format_and_string(cl: &Cl) {
    let output = printed_by(cl, prints_each_items_own_format);
    let mut lines = Vec::from_iter(output.lines());
    lines.sort();
    let line = |id: u8| {
        let name = String::from(char::from(b'a' + id % 26)).repeat(usize::from(1 + id % 11));
        match id % 4 {
            0 => format!("{id:02} table {name}"),
            1 => format!("{id:02} cut {}", &name[..1]),
            2 => format!("{id:02} alone"),
            _ => format!("{id:02} given {name}"),
        }
    };
    assert_eq!(lines, Vec::from_iter((0..70).map(line)));
}

test!(prints_from_children.subprocess());
fn prints_from_children(cl: &Cl) {
    let _default = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        r#"kernel void run(int round) {
            int parent = get_global_id(0);
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(100), ^{
                if (get_global_id(0) % 2) printf("%d %d %02zu\n", round, parent, get_global_id(0));
            });
        }"#,
    );
    for round in 0..3 {
        cl.queue.launch(kernel.args(&[&round]), 4, &[]);
    }
    cl.queue.finish();
}

test!(children_print_and_launches_stay_in_order);
fn children_print_and_launches_stay_in_order(cl: &Cl) {
    let output = printed_by(cl, prints_from_children);
    let mut lines = Vec::from_iter(output.lines());
    lines.chunks_mut(200).for_each(<[_]>::sort);
    let expected = (0..600).map(|i| format!("{} {} {:02}", i / 200, i / 50 % 4, i % 50 * 2 + 1));
    assert_eq!(lines, Vec::from_iter(expected));
}

test!(prints_too_much.subprocess());
fn prints_too_much(cl: &Cl) {
    let kernel = cl.kernel(
        r#"kernel void run(global int *accepted) {
            if (printf("%v16hld\n", (int16)7) == 0) atomic_inc(accepted);
        }"#,
    );
    let accepted = cl.zeroed::<i32>(1);
    cl.run(kernel.args(&[&accepted]), 1 << 16);
    assert!(cl.messages()[0].contains("`run` filled its `printf` buffer"), "{:?}", cl.messages());
    println!("{}", cl.read(&accepted)[0]);
}

test!(a_full_buffer_loses_whole_calls_and_says_so);
fn a_full_buffer_loses_whole_calls_and_says_so(cl: &Cl) {
    let output = printed_by(cl, prints_too_much);
    let (lines, accepted) = output.trim_end().rsplit_once('\n').unwrap();
    let line = ["7"; 16].join(",");
    assert!(lines.len() > 1 << 20 && lines.lines().all(|printed| printed == line));
    assert_eq!(accepted.parse(), Ok(lines.lines().count()));
}
