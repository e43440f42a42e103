//! Tests the example that searches a bitmap, in its right form and in the one with deliberate
//! mistakes.
//!
//! `Examples` is a temporary copy of `examples/`. Its `check` runs a program under `sluice check`,
//! which must find no mistake in the program's use of OpenCL. `count_children` gives the output,
//! and how many *children*, or kernels enqueued by kernels, the driver counted.

use std::fs;

use crate::{Examples, expect_status};

/// The positions at which a patch of 16 by 16 pixels fits in the bitmap of 96 by 64.
const PLACES: usize = (96 - 15) * (64 - 15);

#[test]
fn two_children_for_each_place_find_the_patch() {
    let examples = Examples::with("search");
    let (out, children) = examples.count_children(&["./search"]);
    assert!(out.ends_with("the best match is at x=57, y=23, where 16 pixels differ\n"), "{out}");
    assert_eq!(children, 2 * PLACES);
    assert_eq!(examples.check(&["./search"]), out);
}

#[test]
fn a_parent_that_waits_finds_it_with_one_child() {
    let (examples, command) = (Examples::with("search"), ["./search", "search_waiting.cl"]);
    let (out, children) = examples.count_children(&command);
    assert_eq!((&out, children), (&examples.run(&["./search"]), PLACES));
    assert_eq!(examples.check(&command), out);
}

#[test]
fn check_explains_both_mistakes_of_the_wrong_form() {
    let examples = Examples::with("search");
    let mut check = examples.sluice(&["check", "--", "./search", "search_wrong.cl"]);
    // `sluice check` exits with 66 if it finds mistakes, and starts each report with `error[KIND]`.
    let report = expect_status(66, &mut check).errors;

    let source = fs::read_to_string(examples.path("search_wrong.cl")).unwrap();
    let lines: Vec<_> = source.lines().collect();
    let findings: Vec<_> = report.split("error[").skip(1).collect();
    assert_eq!(findings.len(), 2, "{report}");
    for (kind, code) in
        [("child-result-race]", "total += rows[y]"), ("device-event-misuse]", "release_event(")]
    {
        let line = 1 + lines.iter().rposition(|line| line.contains(code)).unwrap();
        let finding = findings.iter().find(|finding| finding.starts_with(kind)).expect(&report);
        let place = finding.lines().nth(1).unwrap();
        assert!(place.contains(&format!(":{line}:")), "{report}");
    }
}

#[test]
fn a_bad_kernel_file_gets_its_cause() {
    let examples = Examples::with("search");
    fs::write(examples.path("typo.cl"), "kernel void search() { rowz[0] = 1; }").unwrap();
    for (file, cause) in
        [("typo.cl", "undeclared identifier 'rowz'"), ("absent.cl", "`absent.cl`: No such file")]
    {
        let errors = expect_status(1, &mut examples.sluice(&["run", "./search", file])).errors;
        assert!(errors.contains(cause), "{errors}");
    }
}
