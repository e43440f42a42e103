//! Tests that the first program of the guide to nested kernels prints what the guide says.
//!
//! Nested kernels are those that use device-side enqueue. `Examples` is a temporary copy of
//! `examples/`. Its `run` gives a program's output under Sluice, and `check` does so under `sluice
//! check`, which must find no mistake in the program's use of OpenCL.

use std::fs;

use crate::{Examples, python};

const GUIDE: &str = include_str!("../../../../../docs/nested-kernels.md");

fn block_after(start: &str) -> &'static str {
    GUIDE.split_once(start).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn it_prints_what_the_guide_says() {
    let examples = Examples::copy();
    fs::write(examples.path("rows.py"), block_after("```python\n")).unwrap();
    let program = [&python(), "rows.py"];
    assert_eq!(examples.run(&program), block_after("python3 rows.py\n"));
    assert_eq!(examples.check(&program), block_after("python3 rows.py\n"));
}
