//! Tests of what `sluice trace` says of each kernel: its sizes, its *variant* (the code for some
//! facts of its launch), that code's compile time and remarks, and the saving of its source.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::format::name;
use crate::{PROGRAM, Scratch};

/// Line 3 gathers, and holds what would end a page's element or colour a terminal.
const CHASE: &str = r#"#include "step.h"
kernel void chase(global int *x) {
    int i = get_global_id(0); x[i + 4096] = x[(x[i] * STEP) & 4095]; // </pre><script>"é" ESC[31m
}
"#;
const OPTIONS: &str = r#"-I "my headers" -DTEXT="\"$(touch 'hacked') \\\\\"""#;

/// A directory in which the program can build `CHASE` with `OPTIONS`.
fn scratch() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("my headers")).unwrap();
    let header = "#define STEP 7\n_Static_assert(sizeof TEXT == 20, \"as it was given\");";
    fs::write(scratch.path("my headers/step.h"), header).unwrap();
    scratch
}

impl Scratch {
    /// Traces a launch of `chase`, and gives the summary and the JSON's only kernel.
    fn chase(&self, flags: &[&str], scenario: &str, source: &str) -> (String, Value) {
        // PoCL refuses escaped quotes.
        let options = if flags.contains(&"pocl") { "-DSTEP=7" } else { OPTIONS };
        let source = &source.replace("ESC", "\x1b");
        let output = self.run(&[flags, &["--", PROGRAM, scenario, source, options]].concat());
        assert!(output.status.success(), "{output:?}");
        let file = fs::read(self.path("sluice-trace.json")).unwrap();
        let file: Value = serde_json::from_slice(&file).unwrap();
        let [kernel] = &file["otherData"]["sluice"]["runs"][0]["kernels"].as_array().unwrap()[..]
        else {
            panic!("{output:?}")
        };
        (String::from_utf8(output.stderr).unwrap(), kernel.clone())
    }

    /// The report of `sluice build` on a saved file, from another working directory.
    fn build(&self, path: &Value) -> String {
        let mut command = self.sluice(&["build", "--group", "32,2"]);
        let output =
            command.arg(self.path(path.as_str().unwrap())).current_dir("/").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

fn gather(kernel: &Value) -> &Value {
    let remarks = kernel["variants"][0]["remarks"].as_array().unwrap();
    let is_gather = |it: &&Value| it["message"].as_str().unwrap().starts_with("gathers");
    remarks.iter().find(is_gather).unwrap_or_else(|| panic!("{kernel}"))
}

#[test]
fn a_kernel_has_its_sizes_its_variant_and_the_remarks_with_their_lines() {
    let (summary, kernel) = scratch().chase(&[], "given", CHASE);
    for text in [
        "\n  chase: 2 launches, ",
        "\n    a range of 1024×4 in groups of 32×2: 2 launches, ",
        "groups of 32×2×1, many items, no offset",
        "\n      compiled in ",
        "\n      vectorised ",
        "\n      line 3: gathers: each lane loads from its own address\n",
        "\n        | int i = get_global_id(0); x[i + 4096] = ",
    ] {
        assert!(summary.contains(text), "{text}: {summary}");
    }
    assert!(!summary.contains('\x1b'), "{summary}");
    assert_eq!(kernel["sizes"][0]["global_size"], json!([1024, 4, 1]));
    assert!(kernel["variants"][0]["compile_nanoseconds"].as_u64().unwrap() > 0);
    assert_eq!((&gather(&kernel)["file"], &gather(&kernel)["line"]), (&Value::Null, &json!(3)));
    assert!(gather(&kernel)["text"].as_str().unwrap().ends_with("<script>\"é\" \x1b[31m"));
}

#[test]
fn a_trace_finds_in_the_cache_what_an_untraced_run_compiled() {
    let (scratch, source) = (scratch(), CHASE.replace("ESC", ""));
    let mut run =
        scratch.sluice(&["run", "--device", "cpu", "--", PROGRAM, "given", &source, OPTIONS]);
    assert!(run.output().unwrap().status.success());
    let (summary, kernel) = scratch.chase(&[], "given", &source);
    assert!(summary.contains("\n      from the cache; 2 launches"), "{summary}");
    assert_eq!(gather(&kernel)["line"], 3);
}

#[test]
fn each_launch_has_its_sizes_and_the_drivers_choice_of_group() {
    let (_, summary, trace) = Scratch::new().trace(&["pipeline"]);
    assert!(summary.contains(", the driver's choice: 4 launches"), "{summary}");
    for slice in trace.slices("kernel") {
        let args = &slice["args"];
        assert_eq!((name(slice), &args["global_size"]), ("stir", &json!([1 << 18, 1, 1])));
        assert!(args["local_size"][0].as_u64().unwrap() > 0 && args["local_size_chosen"] == true);
        assert!(args["variant"].as_str().unwrap().starts_with("a range of any×1×1"), "{args}");
    }
}

#[test]
fn a_forked_process_has_the_variants_and_the_programs_of_its_parent() {
    let (_, summary, trace) = Scratch::new().trace(&["abrupt", "2"]);
    assert!(summary.contains("\n  stir: 7 launches, "), "{summary}");
    assert!(trace.slices("kernel").iter().all(|slice| slice["args"]["variant"].is_string()));
}

#[test]
fn a_program_that_is_compiled_whole_has_remarks_too() {
    // Only code generation can tell whether the CPU has code for one of Clang's own functions.
    let source = CHASE.replace("STEP)", "(int)__builtin_floorf(i * 0.3f))");
    let (summary, kernel) = scratch().chase(&[], "given", &source);
    assert!(
        summary.contains("for any launch, with its whole program\n      compiled in "),
        "{summary}"
    );
    assert_eq!(gather(&kernel)["line"], 3);
}

#[test]
fn a_program_from_a_binary_has_lines_only_if_the_same_run_built_its_source() {
    let scratch = scratch();
    assert_eq!(gather(&scratch.chase(&[], "binary", CHASE).1)["line"], 3);
    let (summary, _) = scratch.chase(&[], "stored", "");
    assert!(summary.contains("a program from a binary has no lines"), "{summary}");
}

#[test]
fn a_source_that_is_saved_from_any_driver_builds_as_it_is() {
    for platform in [&[][..], &["--platform", "pocl"]] {
        let scratch = scratch();
        let source =
            if platform.is_empty() { CHASE } else { &CHASE.replace("#include \"step.h\"", "") };
        let flags = [platform, &["--save-sources", "a <b>/c"]].concat();
        let (summary, kernel) = scratch.chase(&flags, "given", source);
        assert!(summary.contains("saved 1 program in `a <b>/c`"), "{summary}");
        let path = &kernel["sources"][0];
        assert!(path.as_str().unwrap().starts_with("a <b>/c/chase-"), "{kernel}");
        let saved = fs::read_to_string(scratch.path(path.as_str().unwrap())).unwrap();
        assert_eq!(saved, source.replace("ESC", "\x1b"));
        assert!(scratch.build(path).contains(".cl:3: gathers"));
        assert!(!scratch.path("hacked").exists());
    }
}

#[test]
fn embedded_headers_are_saved_but_never_outside_the_folder() {
    let scratch = scratch();
    let source = CHASE.replace("\"step.h\"", "<inner/step.h>");
    let (summary, kernel) = scratch.chase(&["--save-sources", "a/b"], "linked", &source);
    assert!(summary.contains("the header `../../outer.h` is not saved"), "{summary}");
    assert_eq!(scratch.files_in("a"), [scratch.path("a/b")]);
    assert_eq!(gather(&kernel)["line"], 3);
    assert!(scratch.build(&kernel["sources"][0]).contains(".cl:3: gathers"));
}

#[test]
fn a_source_that_does_not_build_is_saved_and_a_bad_folder_is_refused_at_once() {
    let scratch = Scratch::new();
    let output = scratch.run(&["--save-sources", "saved", PROGRAM, "given", "not C", ""]);
    assert_eq!(output.status.code(), Some(1));
    let files = scratch.files_in("saved");
    assert!(files.iter().any(|file| fs::read(file).unwrap() == b"not C"), "{files:?}");

    let output = scratch.run(&["--save-sources", "sluice-trace.json/a", "echo", "ran"]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(125), &b""[..]));
}

#[test]
fn the_page_shows_lines_of_source_as_text() {
    let seen = scratch().visit(&["given", CHASE, OPTIONS]);
    assert_eq!(seen["errors"], json!([]));
    assert!(seen["kernels"].as_str().unwrap().contains("// </pre><script>\"é\" "), "{seen}");
    let facts = seen["facts"].to_string();
    assert!(facts.contains("\"1024×4×1\"") && facts.contains("groups of 32×2×1"), "{facts}");
}
