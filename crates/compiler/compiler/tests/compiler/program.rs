//! Tests of the `sluice-compiler` executable: requests on its standard input, the life of its
//! process, its check of the runtime's version, and its command line for developers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use sluice_abi::compile::{
    BuildLimits, Goal, REFUSAL, RELEASE, RELEASE_VARIABLE, RESPONSE, Request, Response, Target,
};

use crate::{CPU, request};

const LONG: Duration = Duration::from_secs(600);

/// Starts the compiler, telling it that its caller is of the same release, or version, of Sluice.
fn start(command: &mut Command) -> Child {
    command.env(RELEASE_VARIABLE, RELEASE);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn compiler() -> Command {
    Command::new(env!("CARGO_BIN_EXE_sluice-compiler"))
}

fn run(arguments: &[&str], input: &[u8]) -> Output {
    let mut child = start(compiler().args(arguments));
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

fn limits() -> BuildLimits {
    let application = std::process::id();
    BuildLimits { application, seconds: LONG.as_secs(), memory_bytes: 1 << 30, idle: LONG }
}

fn ask(server: &mut Child, request: &Request, limits: BuildLimits) -> Response {
    try_to_ask(server, request, limits).unwrap()
}

/// Gives `None` if the server has ended.
fn try_to_ask(server: &mut Child, request: &Request, limits: BuildLimits) -> Option<Response> {
    let message = postcard::to_stdvec(&(request, limits)).unwrap();
    let input = server.stdin.as_mut().unwrap();
    writeln!(input, "{}", message.len()).and_then(|()| input.write_all(&message)).ok()?;
    let mut output = BufReader::new(server.stdout.as_mut().unwrap());
    let mut lines = (&mut output).lines().map(Result::unwrap);
    let length = lines.find_map(|line| line.strip_prefix(RESPONSE)?.parse().ok())?;
    let mut response = vec![0; length];
    output.read_exact(&mut response).unwrap();
    Some(postcard::from_bytes(&response).unwrap())
}

/// Waits until `server` ends by itself, with its input still open. Returns its messages.
fn last_words(mut server: Child) -> String {
    let _open = server.stdin.take();
    String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap()
}

fn small_request() -> Request {
    let source = "typedef struct { int a, b; } pair;
        kernel void k(global pair *out) { out[get_global_id(0)].b = sin((float)out->a); }";
    Request { target: Some(CPU), ..request(source, "") }
}

#[test]
fn it_answers_a_request_however_deep_the_expression() {
    let sum = "x + ".repeat(20_000);
    let source = format!("kernel void k(global int *out, int x) {{ *out = 0 * ({sum} x); }}");
    let mut server = start(&mut compiler());
    let response =
        ask(&mut server, &Request { target: Some(CPU), ..request(source, "") }, limits());
    assert_eq!(response.output.unwrap().executable.unwrap().program.kernels[0].name, "k");
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_response_does_not_depend_on_earlier_requests() {
    // A GPU sets options of LLVM's that cannot be taken back, so it has servers of its own.
    for target in [CPU, Target::Gpu { capability: 90 }] {
        let (mut server, one) =
            (start(&mut compiler()), Request { target: Some(target), ..small_request() });
        let mut other = one.clone();
        other.options.goal = Goal::Description;
        let first = ask(&mut server, &one, limits());
        assert!(ask(&mut server, &other, limits()) != first);
        assert!(ask(&mut server, &one, limits()) == first);
        assert!(server.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn it_ends_when_it_has_been_idle() {
    let mut server = start(&mut compiler());
    ask(&mut server, &small_request(), BuildLimits { idle: Duration::ZERO, ..limits() });
    assert_eq!(last_words(server), "");
}

#[test]
fn it_ends_with_its_application_though_its_input_stays_open() {
    let (mut server, mut application) = (start(&mut compiler()), start(&mut Command::new("cat")));
    ask(&mut server, &small_request(), BuildLimits { application: application.id(), ..limits() });
    application.kill().and_then(|()| application.wait()).unwrap();
    assert_eq!(last_words(server), "");
}

#[test]
fn it_ends_before_it_has_grown_large() {
    let mut server = start(&mut compiler());
    // A context keeps its constants, and each of these takes 24 MiB.
    let large = request("constant char table[24 << 20] = \"text\";", "");
    assert!((0..12).any(|_| try_to_ask(&mut server, &large, limits()).is_none()));
    assert_eq!(last_words(server), "");
}

#[test]
fn it_names_a_crash() {
    let mut server = start(&mut compiler());
    ask(&mut server, &small_request(), limits());
    assert!(
        Command::new("sh")
            .args(["-c", "kill -SEGV $0", &server.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(last_words(server), "segmentation fault\n");
}

#[test]
fn it_keeps_none_of_the_applications_files_open() {
    let (mut reader, writer) = io::pipe().unwrap();
    let (writer, mut command) = (File::from(OwnedFd::from(writer)), compiler());
    // SAFETY: the closure makes one system call. Its copy of the descriptor survives `exec`.
    unsafe { command.pre_exec(move || sluice_os::file::keep_open_in_descendants(&writer)) };
    let mut server = start(&mut command);
    drop(command);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    assert!(ask(&mut server, &small_request(), limits()).output.is_some());
    assert!(server.wait().unwrap().success());
}

#[test]
fn it_says_when_it_has_no_request() {
    let output = run(&[], b"");
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("holds no request"));
}

#[test]
fn it_refuses_a_runtime_of_another_release() {
    let output = compiler().env(RELEASE_VARIABLE, "0.0.1").output().unwrap();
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
    // The first stage is the IR that suits every device, before it is lowered for one.
    let first = std::fs::read_to_string(directory.path().join("00-portable.ll")).unwrap();
    assert!(first.contains("store i32 7,"));
}
