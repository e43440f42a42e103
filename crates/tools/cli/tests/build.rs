//! Tests `sluice build`, which compiles a file of OpenCL C with no host program and reports how its
//! kernels were vectorised. The driver and the compiler must have been built beside the command.

use std::fs;
use std::process::Command;

const KERNELS: &str = r#"#include "size.h"
kernel void smooth(global float *x) { x[get_global_id(0)] = sin(x[get_global_id(0)]) * SCALE; }
kernel void chase(global const int *next, global int *out) {
    int i = get_global_id(0), at = i, hash = 0;
    while (at > SIZE) {
        hash = (hash * 31 + at) * (hash ^ at >> 3) + (at << 5) * (hash >> 7);
        at = next[at];
    }
    if (hash > 5)
        out[hash] = i;
}
kernel void lock(volatile global int *flag) { while (atomic_xchg(flag, 1)) {} if (flag[1]) barrier(0); *flag = 0; }
"#;

/// Builds `source` as `my kernels/k.cl`, and gives the exit status, the output and the errors.
fn build(source: impl AsRef<[u8]>, arguments: &str) -> (i32, String, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("my kernels")).unwrap();
    fs::write(directory.path().join("my kernels/k.cl"), source).unwrap();
    fs::write(directory.path().join("my kernels/size.h"), "#define SIZE 7").unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_sluice"))
        .arg("build")
        .args(arguments.split(' ').map(|word| word.replace("FILE", "my kernels/k.cl")))
        .current_dir(&directory)
        .env_clear()
        .env("CUDA_VISIBLE_DEVICES", "")
        .output()
        .unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), out, errors)
}

#[test]
fn it_says_how_each_kernel_was_vectorised() {
    let (status, report, errors) = build(KERNELS, "FILE --target avx2 -D SCALE=2");
    assert_eq!((status, errors.as_str()), (0, ""));
    let lines: Vec<_> = report.lines().collect();
    assert!(lines[0].starts_with("smooth: vectorised "), "{report}");
    assert!(lines[1].starts_with("chase: vectorised "), "{report}");
    for line in [
        "  my kernels/k.cl:5: diverges: lanes may leave a loop at different times",
        "  my kernels/k.cl:7: gathers: each lane loads from its own address",
        "  my kernels/k.cl:9: diverges: lanes may take different sides of a branch",
        "  my kernels/k.cl:10: scatters: each lane stores to its own address",
        "lock: not vectorised: a loop may wait for another work-item",
    ] {
        assert!(lines.contains(&line), "{report}");
    }
}

#[test]
fn a_loop_over_a_row_of_bytes_is_timed_against_scalar_code() {
    let source =
        "kernel void count(global const uchar *a, global const uchar *b, global int *out) {
        int row = get_global_id(0), found = 0;
        for (int i = 0; i < 96; i++) found += abs_diff(a[AT], b[AT]) > 90;
        out[row] = found;
    }";
    for (index, is_timed) in [("row*96+i", true), ("i*4096+row", false)] {
        let (_, report, _) = build(source, &format!("FILE --target avx2 -DAT={index}"));
        assert!(report.starts_with("count: vectorised "), "{report}");
        assert_eq!(report.contains("timed against scalar code"), is_timed, "{report}");
    }
}

#[test]
fn a_group_size_gives_the_code_that_such_a_launch_would_get() {
    let source =
        "kernel void mark(global int *x) { x[get_global_id(0)] = get_local_size(0) * 1000; }";
    let knows_it = |flags| build(source, &format!("FILE --emit ir{flags}")).1.contains("i32 96000");
    assert_eq!(
        ["", " --group 0", " --group 96", " --group 96x2"].map(knows_it),
        [false, false, true, true]
    );

    let (_, report, _) = build(KERNELS, "FILE --group 64 -DSCALE=2");
    assert!(report.starts_with("smooth: vectorised "), "{report}");
    assert!(report.contains("\n  my kernels/k.cl:7: gathers"), "{report}");
}

#[test]
fn a_group_that_a_kernel_cannot_have_or_use_is_remarked_on() {
    let required = "kernel __attribute__((reqd_work_group_size(8, 4, 1))) void k() {}";
    for (source, message) in [
        (required, "warning: `k` requires groups of 8,4,1"),
        (
            "kernel void k(global float *x) { *x = __builtin_floorf(*x); }",
            "note: this program is compiled whole",
        ),
    ] {
        let (status, report, errors) = build(source, "FILE --group 64");
        assert!(status == 0 && report.starts_with("k: ") && errors.contains(message), "{errors}");
    }
}

#[test]
fn a_file_from_windows_gets_the_same_report() {
    let text = KERNELS.replace('\n', "\r\n");
    let source = ["\u{feff}".as_bytes(), text.as_bytes(), b"// caf\xe9"].concat();
    assert_eq!(build(source, "FILE -DSCALE=2"), build(KERNELS, "FILE -DSCALE=2"));
}

#[test]
fn it_shows_the_code_for_any_target() {
    let source = "kernel void twice(global float *x) { x[get_global_id(0)] *= N; }";
    for (flags, text) in [
        ("--emit ir --target sse", "define void @sluice_kernel_twice("),
        ("--emit asm --target avx512", "%zmm"),
        ("--emit ptx", ".target sm_90\n"),
        ("--emit asm --target sm_75", ".target sm_75\n"),
        ("--emit ir --device gpu", "ptx_kernel void @sluice_kernel_twice("),
        ("--device gpu", "twice: 0 bytes of local memory"),
    ] {
        let (status, code, errors) = build(source, &format!("FILE {flags} -DN=3"));
        assert!(status == 0 && code.contains(text), "{flags}: {errors}{code}");
    }
}

#[test]
fn each_fault_has_its_message_and_status() {
    for (source, arguments, status, message) in [
        (KERNELS, "FILE", 1, "my kernels/k.cl:2:88: error: use of undeclared identifier 'SCALE'"),
        ("#warning old", "FILE -Werror", 1, "my kernels/k.cl:1:2: error: old"),
        ("", "FILE", 0, "warning: `my kernels/k.cl` has no kernel"),
        ("", "other.cl", 2, "cannot read `other.cl`: No such file"),
        ("", "FILE -cl-fast", 2, "unknown option `-cl-fast`"),
        ("", "FILE -g --emit ir", 2, "`--emit` is not a build option"),
        ("", "FILE --group 1,2,3,4", 2, "a group is one to three numbers"),
        ("", "FILE --group 16,0", 2, "either every side is 0"),
        ("", "FILE --group 65536,65536", 2, "a group has at most "),
        ("", "FILE --target arm", 2, "a target is `sse`"),
        ("", "FILE --emit ptx --device cpu", 2, "`--emit ptx` is for a GPU"),
    ] {
        let (found, output, errors) = build(source, arguments);
        assert!(found == status && errors.contains(message), "{arguments}: {found}, {errors}");
        assert_eq!(output, "");
    }
}
