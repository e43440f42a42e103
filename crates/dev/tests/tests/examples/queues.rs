//! Tests the examples of queues, events and callbacks against results that the host works out.
//!
//! `Examples` is a temporary copy of `examples/`. Its `run` gives a program's output under Sluice,
//! and `check` does so under `sluice check`, which must find no mistake in the program's use of
//! OpenCL.

use std::f64::consts::PI;
use std::iter::successors;

use crate::{Examples, number_after, python};

#[test]
fn the_pipeline_finds_the_longest_sequence() {
    let examples = Examples::with("pipeline");
    let next = |&n: &u64| (n > 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    // The example finds the longest Collatz sequence, in batches that take turns on three queues.
    // The limits are chosen to test it with an idle queue, with a tie, and with the answer last in
    // a partial batch.
    for last in [19, 16_385, 106_239_u64] {
        let steps = |start| successors(Some(start), next).count() - 1;
        let best = (1..=last).rev().max_by_key(|&start| steps(start)).unwrap();
        let expected = format!(
            "{} batches: up to {last}, the longest sequence starts at {best} and takes {} steps\n",
            last.div_ceil(16_384),
            steps(best)
        );
        let program = ["./pipeline", &last.to_string()];
        assert_eq!(examples.run(&program), expected);
        assert_eq!(examples.check(&program), expected);
    }
}

#[test]
fn overlapped_chunks_solve_keplers_equation() {
    let examples = Examples::copy();
    let program = [&python(), "overlap.py", "5000"];
    // Kepler's equation is M = E - e sin E, here with e = 0.6. The integral of E over M from 0 to π
    // is π²/2 + 2e.
    let mean = PI / 2.0 + 2.0 * 0.6 / PI;
    for out in [examples.run(&program), examples.check(&program)] {
        let names: Vec<_> = out.lines().filter_map(|line| line.split(':').next()).collect();
        assert_eq!(names, ["one queue", "three queues"]);
        for line in out.lines() {
            assert!((number_after::<f64>("mean angle ", line) - mean).abs() < 2e-4, "{line}");
            assert!(number_after::<f64>("error ", line) < 1e-5, "{line}");
        }
    }
}
