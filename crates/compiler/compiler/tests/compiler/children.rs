//! Tests of the code that the CPU back end makes for kernels that call `enqueue_kernel`, and for
//! the blocks that they enqueue, their *children*.
//!
//! A kernel's *width* is how many work-items share a SIMD vector. A block that always has one
//! work-item gets a *batch entry* instead, which runs several children in one vector.

use sluice_abi::compile::Request;
use sluice_abi::program::Kernel;
use sluice_compiler::compile;

use super::{CPU, request};

/// The kernel with this body, and its one block.
fn parent_and_block(body: &str) -> [Kernel; 2] {
    let source = format!(
        "#define ENQUEUE(...) enqueue_kernel(get_default_queue(), 0, __VA_ARGS__)
        kernel void run(global uint *out, uint n) {{ uint i = get_global_id(0); {body} }}"
    );
    let response = compile(&Request { target: Some(CPU), ..request(source, "-cl-std=CL2.0") });
    let output = response.output.unwrap_or_else(|| panic!("{}", response.log));
    output.executable.unwrap().program.kernels.try_into().unwrap()
}

/// The block's width over its own work-items, and that of its batch entry, or 0 if it has none.
fn widths(range: &str, code: &str) -> (u32, u32) {
    let [_, block] = parent_and_block(&format!("ENQUEUE({range}, ^{{ {code} }});"));
    (block.width, block.cpu.batch_width)
}

const ARITHMETIC: &str = "
    uint state = i + get_global_id(0);
    for (uint turn = 0; turn < n; turn++) state = (state ^ state >> 15) * 77 + turn;
    out[i + get_global_id(0)] = state;";

#[test]
fn children_of_one_item_share_a_call_and_its_lanes() {
    assert!(matches!(widths("ndrange_1D(1)", ARITHMETIC), (1, 8..)));
    assert!(matches!(widths("ndrange_1D(i, 1, 1)", "out[get_global_id(0)] = n;"), (1, 1..)));
}

#[test]
fn other_children_get_no_batch_entry() {
    assert_eq!(widths("ndrange_1D(2)", ARITHMETIC), (1, 0));
    assert!(matches!(widths("ndrange_1D(n)", ARITHMETIC), (8.., 0)));
    assert_eq!(
        widths("ndrange_1D(1)", "out[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE); out[n] = 2;").1,
        0
    );
}

#[test]
fn a_wide_kernel_that_launches_its_successor_is_vectorised() {
    let [parent, _] = parent_and_block(
        "out[n + i] = (out[i - 1] + 2 * out[i] + out[i + 1]) / 4;
        if (i == 0) ENQUEUE(ndrange_1D(n), ^{ out[0] = n; });",
    );
    assert!(parent.width >= 8 && parent.private_bytes == 0, "{parent:?}");
}

#[test]
fn a_parent_that_runs_its_small_children_is_vectorised() {
    let [parent, _] =
        parent_and_block("ENQUEUE(ndrange_1D(i, 1, 1), ^{ out[get_global_id(0)] += n; });");
    assert!(parent.width >= 8 && parent.private_bytes == 0, "{parent:?}");
}
