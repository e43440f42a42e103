//! Builds each program in `tests/files`, and checks it against its own comments.
//!
//! - `// options: TEXT` gives the build options.
//! - `// log: TEXT` must be in the log. The build must fail if any such TEXT contains `error:`, and
//!   must succeed otherwise. A file with no such comment must leave the log empty.
//! - `// ir: TEXT` must be in the LLVM IR that the back ends receive, and `// not ir: TEXT` must
//!   not.
//!
//! A program that builds must do so for both the CPU and a GPU, and with line tables. A build
//! that leaves the code until a launch must give the same log as one that does not.

use std::fs;

use sluice_abi::compile::{Goal, Request, Response};
use sluice_compiler::compile;

use crate::{CPU, GPU, bitcode, lower_for_cpu, request};

/// How the build of `source` differs from what its comments expect.
fn mismatches(source: &str) -> Vec<String> {
    let comments = |key: &str| -> Vec<&str> {
        let start = format!("// {key}: ");
        source.lines().filter_map(|line| line.strip_prefix(&start)).collect()
    };
    let request = request(source, &comments("options").join(" "));
    let response = compile(&Request { target: Some(CPU), ..request.clone() });
    let (log, expected) = (response.log.clone(), comments("log"));

    let mut mismatches = Vec::new();
    let mut description = Request { target: Some(CPU), ..request.clone() };
    description.options.goal = Goal::Description;
    let described = compile(&description);
    if (described.output.is_some(), &described.log) != (response.output.is_some(), &log) {
        mismatches.push(format!("with no code, the log is:\n{}", described.log));
    }
    let should_build = !expected.iter().any(|text| text.contains("error:"));
    if response.output.is_some() != should_build
        || log.is_empty() != expected.is_empty()
        || !expected.iter().all(|text| log.contains(text))
    {
        mismatches.push(format!("the log is:\n{log}"));
    } else if should_build {
        let ir = lower_for_cpu(&bitcode(response)).unwrap().module.to_string();
        let missing = comments("ir").into_iter().filter(|text| !ir.contains(text));
        let unwanted = comments("not ir").into_iter().filter(|text| ir.contains(text));
        mismatches.extend(missing.map(|text| format!("the IR lacks `{text}`:\n{ir}")));
        mismatches.extend(unwanted.map(|text| format!("the IR has `{text}`:\n{ir}")));
        for (target, line_tables) in [(GPU, false), (GPU, true), (CPU, true)] {
            let mut request = Request { target: Some(target.clone()), ..request.clone() };
            request.options.line_tables = line_tables;
            let Response { output, log, .. } = compile(&request);
            mismatches.extend(output.is_none().then(|| format!("for {target:?}:\n{log}")));
        }
    }
    mismatches
}

#[test]
fn each_file_builds_as_its_comments_say() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
    assert!(!paths.is_empty());
    let mut report = String::new();
    for path in paths {
        for mismatch in mismatches(&fs::read_to_string(&path).unwrap()) {
            report += &format!("{}: {mismatch}\n", path.display());
        }
    }
    assert!(report.is_empty(), "{report}");
}
