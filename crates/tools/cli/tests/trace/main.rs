//! End-to-end tests of `sluice trace`, which runs `program.c` and writes a timeline of its OpenCL
//! calls and commands, as Chrome's trace-event JSON or as a web page. The driver, and the loader
//! layer that does the recording, must have been built beside the command.
//!
//! The program's first argument picks a scenario, and `stir` and `tree` are its kernels. In a
//! timeline, a *slice* is a span of time on one thread, an *arrow* joins a cause to its effect, and
//! a *child* is a kernel that another enqueued. `Trace::check` parses the JSON and asserts that it
//! is well formed.

mod format;
mod kernels;
mod merge;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::format::{Trace, end, name, phase, start};

/// A directory that holds the program, at a path that would break a careless page.
struct Scratch(TempDir);

const PROGRAM: &str = "./</script><!--<script>{{data}} & \"é\"";

impl Scratch {
    fn new() -> Self {
        let scratch =
            Self(TempDir::with_prefix_in("a scratch", env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::create_dir(scratch.path("<")).unwrap();
        let mut compile = Command::new("cc");
        compile.args(["tests/trace/program.c", "-lOpenCL", "-o"]).arg(scratch.path(PROGRAM));
        assert!(compile.status().unwrap().success());
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sluice(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
        command.args(arguments).current_dir(self.0.path());
        command.env("SLUICE_CACHE_DIR", self.path("cache"));
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.sluice(&["trace", "--device", "cpu"]).args(arguments).output().unwrap()
    }

    /// How the program ended, the summary, and the checked timeline.
    fn trace(&self, arguments: &[&str]) -> (Output, String, Trace) {
        let output = self.run(&[&["--", PROGRAM], arguments].concat());
        let summary = String::from_utf8(output.stderr.clone()).unwrap();
        let json = fs::read(self.path("sluice-trace.json")).expect(&summary);
        (output, summary, Trace::check(&json))
    }

    fn visit(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[&["-o", "page.HTML", "--", PROGRAM], arguments].concat());
        assert!(output.status.success(), "{output:?}");
        self.open("page.HTML")
    }

    /// What `visitor.js` sees of a page in Chromium.
    fn open(&self, name: &str) -> Value {
        let page = fs::read_to_string(self.path(name)).unwrap();
        let visitor = include_str!("visitor.js");
        let copy = self.path("copy.html");
        fs::write(&copy, format!("{page}<script type=module>{visitor}</script>")).unwrap();

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --window-size=1200,900 --virtual-time-budget=60000 --dump-dom";
        let mut browser = Command::new("chromium");
        browser
            .args(flags.split(' '))
            .arg(format!("--user-data-dir={}", self.path("profile").display()));
        // SAFETY: it takes nothing and cannot fail.
        browser.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        let output = browser.arg(copy).output().unwrap();
        let dump = String::from_utf8_lossy(&output.stdout);
        let bytes = dump.split_once("\">seen:").and_then(|(_, rest)| rest.split(':').next());
        let bytes = bytes.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        let json: Vec<u8> = bytes.split(',').map(|byte| byte.parse().unwrap()).collect();
        serde_json::from_slice(&json).unwrap()
    }
}

fn count(items: &[String], wanted: &str) -> usize {
    items.iter().filter(|item| *item == wanted).count()
}

#[test]
fn calls_commands_callbacks_and_dependencies_are_shown() {
    let (output, summary, trace) = Scratch::new().trace(&["pipeline"]);
    assert!(output.status.success() && output.stdout == b"done\n", "{output:?}");
    for row in ["\n  stir ", "\n  WriteBuffer ", " 4.00 MiB\n", "\nOverlap ", "\n  clBuildProgram "]
    {
        assert!(summary.contains(row), "{summary}");
    }

    let counts = ["kernel", "transfer", "queued", "wait"].map(|it| trace.slices(it).len());
    assert_eq!(counts, [4, 8, 12, 3]);
    let dependencies = trace.joined("dependency");
    for pair in ["user event > WriteBuffer", "WriteBuffer > stir", "stir > ReadBuffer"] {
        assert_eq!(count(&dependencies, pair), 4, "{dependencies:?}");
    }
    assert_eq!(count(&trace.joined("enqueue"), "clEnqueueNDRangeKernel > stir"), 4);
    assert_eq!(trace.joined("callback"), ["ReadBuffer > callback"]);
    for (_, from, to) in &trace.arrows {
        assert!(end(from) <= start(to) + 1, "{from} {to}");
    }
}

#[test]
fn each_child_has_a_slice_within_its_launch_and_an_arrow_from_its_parent() {
    let (_, summary, trace) = Scratch::new().trace(&["pipeline", "300"]);
    assert!(summary.contains("Kernels enqueued 300 children") && !summary.contains("of them"));
    let launch = trace.slices("kernel").into_iter().find(|slice| name(slice) == "tree").unwrap();
    let children = trace.slices("child");
    assert_eq!((children.len(), trace.joined("child").len()), (300, 300));
    assert!(children.iter().all(|it| start(launch) <= start(it) && end(it) <= end(launch)));
    assert_eq!(trace.joined("child").iter().filter(|it| it.starts_with("tree > ")).count(), 2);

    let pending = Vec::from_iter(phase(&trace.events, "C").map(|it| &it["args"]["count"]));
    assert!(pending.len() > 1 && pending[pending.len() - 1] == 0, "{pending:?}");
}

#[test]
fn another_vendors_driver_is_traced_too() {
    let scratch = Scratch::new();
    let output = scratch.run(&["--platform", "pocl", "--", PROGRAM, "pipeline"]);
    assert!(output.status.success(), "{output:?}");
    let trace = Trace::check(&fs::read(scratch.path("sluice-trace.json")).unwrap());
    assert_eq!([trace.slices("kernel").len(), trace.slices("transfer").len()], [4, 8]);
    assert_eq!(count(&trace.joined("dependency"), "WriteBuffer > stir"), 4);
}

#[test]
fn a_transfer_has_its_size() {
    let (_, _, trace) = Scratch::new().trace(&["large_read"]);
    let transfers = trace.slices("transfer");
    assert!(transfers.iter().copied().map(name).eq(["FillBuffer", "ReadBuffer"]));
    assert!(transfers.iter().all(|transfer| transfer["args"]["bytes"] == 256 << 20));
}

#[test]
fn a_fork_that_exits_at_once_and_a_parent_that_is_killed_lose_nothing() {
    let (output, summary, trace) = Scratch::new().trace(&["abrupt", "2000"]);
    assert_eq!(output.status.signal(), Some(libc::SIGKILL));
    assert!(
        summary.contains(" 6001 commands in ") && summary.contains("by 2 processes"),
        "{summary}"
    );
    let kernels = trace.slices("kernel");
    let mut counts = Vec::from_iter(kernels.chunk_by(|a, b| a["pid"] == b["pid"]).map(<[_]>::len));
    counts.sort();
    assert_eq!(counts, [2000, 4001]);
}

#[test]
fn a_program_that_is_stuck_shows_where() {
    let (output, summary, trace) = Scratch::new().trace(&["stuck"]);
    assert_eq!(output.status.signal(), Some(libc::SIGALRM));
    assert!(summary.contains("clFinish, and never returned"), "{summary}");
    assert!(summary.contains("1 command had not been seen to end"), "{summary}");
    let unfinished = phase(&trace.events, "X").filter(|slice| slice["args"]["unfinished"] == true);
    assert!(unfinished.map(name).eq(["clFinish", "user event", "stir"]));
}

#[test]
fn looking_at_a_failure_does_not_hide_it_from_the_program() {
    let (output, summary, trace) = Scratch::new().trace(&["unseen_failure"]);
    assert!(
        output.status.success() && summary.contains("1 command failed with error -5: `"),
        "{summary}"
    );
    assert_eq!(trace.slices("kernel")[0]["args"]["error"], -5);
}

#[test]
fn the_exit_status_is_the_programs_and_an_old_timeline_is_kept_if_there_is_no_new() {
    let scratch = Scratch::new();
    assert_eq!(scratch.trace(&["unknown"]).0.status.code(), Some(42));
    let old = fs::read(scratch.path("sluice-trace.json")).unwrap();
    for (arguments, status, message) in [
        (&["false"][..], 1, "there is no timeline: the program did not use OpenCL"),
        (&["no-such-program"], 127, "cannot run `no-such-program`"),
        (&["-o", "no/a.json", "echo", "ran"], 125, "cannot write `no/a.json`"),
    ] {
        let output = scratch.run(arguments);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &b""[..]));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
    assert_eq!(fs::read(scratch.path("sluice-trace.json")).unwrap(), old);
}

#[test]
fn the_page_shows_names_as_text_and_answers_the_pointer() {
    let seen = Scratch::new().visit(&["pipeline", "30"]);
    let has = |list: &Value, wanted: &str| {
        list.as_array().unwrap().iter().any(|item| item.as_str().unwrap().contains(wanted))
    };
    assert_eq!(seen["errors"], serde_json::json!([]));
    assert_eq!(seen["title"], format!("{PROGRAM} pipeline 30 · sluice trace"));
    assert_eq!(seen["heading"], format!("sluice trace {PROGRAM} pipeline 30"));
    assert!(seen["summary"].as_str().unwrap().contains("\n  stir "));
    assert!(has(&seen["first"]["texts"], &PROGRAM[4..]), "{seen}");
    for title in ["stir", "WriteBuffer", "ReadBuffer", "clEnqueue", " pending"] {
        assert!(has(&seen["tooltips"], title), "{title}: {seen}");
    }
    assert_eq!(seen["first"]["arrows"], 14);
    assert_ne!(seen["first"]["status"], seen["zoomed"]["status"]);
    assert_ne!(seen["zoomed"]["status"], seen["panned"]["status"]);
}

#[test]
fn the_page_paints_by_the_pixel_and_not_by_the_slice() {
    let seen = Scratch::new().visit(&["many", "40000"]);
    let (slices, _) = seen["first"]["status"].as_str().unwrap().split_once(" slices").unwrap();
    assert!(slices.replace(',', "").parse::<u32>().unwrap() > 120_000, "{seen}");
    // How many pixels have a slice depends on how the run went.
    assert!((1..40_000).contains(&seen["first"]["boxes"].as_u64().unwrap()), "{seen}");
}
