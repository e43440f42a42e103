//! Tests that the GPU back end removes tests from short loops, and branches from short-circuit
//! conditions, by inspecting the PTX.

use super::ptx_speed::{GENERAL, SINGLE, entry};

/// How many copies of its one `fma` the loop has, and how many tests of integers.
fn copies_and_counter_tests(looped: &str) -> (usize, usize) {
    let tests = |ptx: &str| {
        ptx.lines().filter(|line| line.contains("setp.") && !line.contains(".f32")).count()
    };
    let ptx = entry(&format!("int i = 0; float v = a[x];\n{looped}\nout[x] = i;"), SINGLE);
    (ptx.matches("fma.rn").count(), tests(&ptx) - tests(&entry("out[x] = a[x];", SINGLE)))
}

#[test]
fn a_short_loop_that_may_be_left_early_tests_its_counter_once_in_several_iterations() {
    for looped in [
        "v = 0.5f + x; do v = v * v + 0.2f; while (++i < 256 && v < 4);",
        "for (; i < 256; i++) { v = v * v + 0.2f; if (v > 4) break; }",
        "for (; i < 250; i++) { v = v * v + 0.2f; if (v > 4 || v < -1) break; }",
        "for (i = 999; i > 0; i -= 3) { v = v * v + 0.2f; if (v > 4) break; }",
    ] {
        let (copies, tests) = copies_and_counter_tests(looped);
        assert!(copies >= 4 && tests == 1, "{looped}: {copies} copies, {tests} tests");
    }
}

#[test]
fn a_limit_that_is_not_constant_leaves_a_remainder_loop() {
    assert_eq!(copies_and_counter_tests("for (; i < n && v < 4; i++) v = v * v + 0.2f;").0, 4 + 1);
}

#[test]
fn a_loop_stays_rolled_if_it_polls_or_waits_for_loads_or_says_so() {
    for looped in [
        "do v = v * v + 0.2f; while ((++i < 256) & (v < *(volatile global float *)out));",
        "do v = v * v + 0.2f; while ((++i < 256) & (v < atomic_or((global int *)out, 0)));",
        "for (; i < 256 && v < 4; i++) v = v * v + a[i];",
        "#pragma unroll 1\nfor (; i < 256 && v < 4; i++) v = v * v + 0.2f;",
    ] {
        assert_eq!(copies_and_counter_tests(looped).0, 1, "{looped}");
    }
}

/// Whether all the loads for `condition` come before its first branch.
fn is_speculated(condition: &str, are_buffers_apart: bool) -> bool {
    let body = format!(
        "global const float *p = a + 3 * x;
        global const uchar *bytes = (global const uchar *)a + n;
        if ({condition}) out[x] = 1;"
    );
    let ptx = entry(&body, if are_buffers_apart { SINGLE } else { GENERAL });
    let lines: Vec<_> = ptx.lines().collect();
    let is_load = |line: &&str| line.trim().starts_with("ld.") && line.contains(".global");
    let (first, last) = (lines.iter().position(is_load), lines.iter().rposition(is_load));
    !lines[first.unwrap()..last.unwrap()].iter().any(|line| line.contains("bra"))
}

#[test]
fn the_terms_of_a_condition_load_their_neighbours_together() {
    for condition in [
        "p[0] > 1 || p[1] > 2 || p[2] > 3",
        "p[0] > 1 && p[1] > 2 && p[7] > 3",
        "bytes[0] == p[0] && bytes[1] == p[1]",
    ] {
        assert!(is_speculated(condition, true), "{condition}");
    }
}

#[test]
fn a_load_that_might_fault_is_not_speculated() {
    // Shared virtual memory has no padding.
    assert!(!is_speculated("p[0] > 1 || p[1] > 2", false));
    for condition in [
        "p[0] > 1 || p[8] > 2",
        "p[0] > 1 || p[-1] > 2",
        "p[0] > 1 || p[n] > 2",
        "p[0] > 1 || a[x] > 2",
        "bytes[0] == 4 && *(global const float *)(bytes + 4) > 2",
        "p[0] > 1 || ((volatile global const float *)p)[1] > 2",
        // The last is near only to a load that is itself speculated.
        "p[0] > 1 || p[7] > 2 || p[14] > 3",
    ] {
        assert!(!is_speculated(condition, true), "{condition}");
    }
}

#[test]
fn a_long_condition_keeps_its_branches() {
    assert!(!is_speculated("p[0] > 1 && p[1] > 2 && p[2] > 3 && p[3] > 4 && p[4] > 5", true));
}
