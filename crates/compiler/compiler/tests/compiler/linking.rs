//! Tests of separate compilation and linking, as for `clLinkProgram`. A *piece* is the bitcode of
//! one compiled source.

use sluice_abi::compile::{Input, Options, Request, Response};
use sluice_compiler::compile;

use crate::{CPU, bitcode, lower_for_cpu, request};

const CALLER: &str = "int f(int); kernel void k(global int *out) { *out = f(20); }";

fn piece(source: &str) -> Vec<u8> {
    bitcode(compile(&request(source, "")))
}

fn library(pieces: Vec<Vec<u8>>) -> Request {
    let input = Input::Bitcode(pieces.into_iter().map(Into::into).collect());
    Request { input, options: Options::default(), target: None }
}

fn executable(pieces: Vec<Vec<u8>>) -> Response {
    compile(&Request { target: Some(CPU), ..library(pieces) })
}

#[test]
fn pieces_and_libraries_see_each_others_definitions() {
    let shared = "inline int twice(int x) { return 2 * x; } static int own() { return";
    let f = piece(&format!(
        "{shared} 1; }} int g(); int f(int x) {{ return twice(x) + own() + g(); }}"
    ));
    let g = piece(&format!("{shared} 3; }} int g() {{ return twice(own()); }}"));
    let incomplete = bitcode(compile(&library(vec![f, piece(CALLER)])));
    let whole = bitcode(executable(vec![g, incomplete]));
    assert!(lower_for_cpu(&whole).unwrap().module.to_string().contains("store i32 47,"));
}

#[test]
fn each_piece_keeps_its_options_and_its_blocks() {
    let piece = |name, options| {
        let source = format!(
            "static int go(queue_t q) {{ return enqueue_kernel(q, 0, ndrange_1D(1), ^{{}}); }}
             kernel void {name}(global int *out) {{ *out = go(CLK_NULL_QUEUE); }}"
        );
        bitcode(compile(&request(source, options)))
    };
    let pieces = vec![piece("a", "-cl-std=CL2.0 -g"), piece("b", "-cl-std=CL3.0")];
    let kernels = lower_for_cpu(&bitcode(executable(pieces))).unwrap();
    let [a, b, block_a, block_b] = &kernels.kernels[..] else { panic!("{kernels:?}") };
    // `item` is a kernel's LLVM function. With `-g` the error is `CLK_INVALID_QUEUE` (-102), and
    // without it `CLK_ENQUEUE_FAILURE` (-101).
    assert!(format!("{:?}", a.item).contains("store i32 -102,"));
    assert!(format!("{:?}", b.item).contains("store i32 -101,"));
    assert_ne!(block_a.kernel.symbol(), block_b.kernel.symbol());
}

#[test]
fn a_link_error_names_its_symbol() {
    let f = "int f(int x) { return x; }";
    let cases: [(&[&str], &str); 5] = [
        (&[CALLER], "`f`, used in `k`, is declared but not defined"),
        (&[CALLER, f, f], "`f` is defined more than once"),
        (&[CALLER, f, CALLER], "`k` is defined more than once"),
        (
            &[CALLER, "float f(float x) { return x; }"],
            "`f`, used in `k`, is declared and defined with different types",
        ),
        (&[], "there is nothing to link"),
    ];
    for (sources, message) in cases {
        let response = executable(sources.iter().map(|source| piece(source)).collect());
        assert_eq!((response.log, response.output), (format!("error: {message}\n"), None));
    }
}

#[test]
fn damaged_bitcode_is_an_error() {
    let whole = piece(CALLER);
    for bytes in [Vec::new(), b"not bitcode".to_vec(), whole[..whole.len() / 8 * 4].to_vec()] {
        let log = executable(vec![bytes]).log;
        assert!(log.starts_with("error: the program's bitcode is not valid"), "{log}");
    }
}
