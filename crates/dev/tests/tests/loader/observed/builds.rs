//! Tests that code which was instrumented for the tool `sluice check` is never taken for unchecked
//! code, nor the other way round. Checked code skips an access that is out of bounds, and reports
//! it as a *finding*.

use sluice_tests::{Cl, Devices, Program, test};

use super::{start_checking, take_findings};
use crate::programs::{binary_of, build, from_binary, link, object};

const STRAY: &str = "kernel void run(global int *out) {
    out[32] = 1;
}";

/// Whether the program's stray write happens, and the line of each finding with its text.
fn outcome(cl: &Cl, program: &Program) -> (bool, Vec<(u32, String)>) {
    let all = cl.zeroed::<i32>(64);
    cl.run(program.kernel("run").args(&[&all.part(0..32)]), 1);
    let places = take_findings().into_iter().map(|finding| finding.places[0].0.clone());
    (cl.read(&all)[32] == 1, places.map(|place| (place.line, place.text)).collect())
}

fn rebuilt(cl: &Cl, binary: &[u8]) -> Program {
    let program = from_binary(cl, binary).unwrap();
    assert_eq!(build(&program, c""), 0);
    program
}

fn found() -> (bool, Vec<(u32, String)>) {
    (false, vec![(2, "    out[32] = 1;".into())])
}

test!(what_was_built_unchecked_is_built_again.only(Devices::Cpu));
fn what_was_built_unchecked_is_built_again(cl: &Cl) {
    let unchecked = cl.program(STRAY, "");
    start_checking(cl);
    assert_eq!(outcome(cl, &unchecked), (true, vec![]));
    assert_eq!(outcome(cl, &cl.program(STRAY, "")), found());
    assert_eq!(outcome(cl, &cl.program(STRAY, "-g")), found());
    let from_binary = outcome(cl, &rebuilt(cl, &binary_of(&unchecked)));
    assert_eq!(from_binary, (false, vec![(0, String::new())]));
}

test!(save_a_checked_binary.subprocess());
fn save_a_checked_binary(cl: &Cl) {
    start_checking(cl);
    std::fs::write(std::env::var("BINARY").unwrap(), binary_of(&cl.program(STRAY, ""))).unwrap();
}

test!(what_was_built_checked_runs_unchecked_elsewhere.only(Devices::Cpu));
fn what_was_built_checked_runs_unchecked_elsewhere(cl: &Cl) {
    let file = tempfile::NamedTempFile::new().unwrap();
    cl.subprocess(save_a_checked_binary, &[("BINARY", file.path().to_str().unwrap())]);
    assert_eq!(outcome(cl, &rebuilt(cl, &std::fs::read(&file).unwrap())), (true, vec![]));
    assert_eq!(outcome(cl, &cl.program(STRAY, "")), (true, vec![]));
}

test!(a_linked_program_is_checked.only(Devices::Cpu));
fn a_linked_program_is_checked(cl: &Cl) {
    start_checking(cl);
    let (linked, _) = link(cl, c"", &[&object(cl, STRAY, &[])]);
    assert_eq!(outcome(cl, &linked.unwrap()), found());
}
