//! Tests of the `sluice-compiler` executable: a request on its standard input, its check of the
//! runtime's version, and its command line for developers.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use sluice_abi::compile::{BuildLimits, REFUSAL, RELEASE, RELEASE_VARIABLE, Request, Response};

use crate::{CPU, request};

/// Runs the compiler, telling it that its caller is of the same release, or version, of Sluice.
fn run(arguments: &[&str], input: &[u8]) -> Output {
    let mut child = Command::new(env!("CARGO_BIN_EXE_sluice-compiler"))
        .args(arguments)
        .env(RELEASE_VARIABLE, RELEASE)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn it_answers_a_request_however_deep_the_expression() {
    let sum = "x + ".repeat(20_000);
    let source = format!("kernel void k(global int *out, int x) {{ *out = 0 * ({sum} x); }}");
    let request = Request { target: Some(CPU), ..request(source, "") };
    let limits =
        BuildLimits { application: std::process::id(), seconds: 600, memory_bytes: 1 << 30 };
    let output = run(&[], &postcard::to_stdvec(&(request, limits)).unwrap());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let response: Response = postcard::from_bytes(&output.stdout).unwrap();
    assert_eq!(response.output.unwrap().executable.unwrap().program.kernels[0].name, "k");
}

#[test]
fn it_says_when_it_has_no_request() {
    let output = run(&[], b"");
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("holds no request"));
}

#[test]
fn it_refuses_a_runtime_of_another_release() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluice-compiler"));
    let output = command.env(RELEASE_VARIABLE, "0.0.1").output().unwrap();
    assert!(output.stdout.is_empty());
    let errors = String::from_utf8(output.stderr).unwrap();
    // `REFUSAL` starts the line in which the compiler says why it gives no response.
    let why = errors.lines().find_map(|line| line.strip_prefix(REFUSAL)).unwrap();
    assert!(why.contains("Sluice 0.0.1") && why.ends_with("restart the program"), "{why}");
}

#[test]
fn it_dumps_each_stage_for_a_developer() {
    let directory = tempfile::tempdir().unwrap();
    let arguments = ["/dev/stdin", "--dump", directory.path().to_str().unwrap(), "--", "-DN=7"];
    let output = run(&arguments, b"kernel void k(global int *out) { *out = N; }");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let first = std::fs::read_to_string(directory.path().join("00-portable.ll")).unwrap();
    assert!(first.contains("store i32 7,"));
}
