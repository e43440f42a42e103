//! Tests of the symbols and line tables that `gdb` and `perf` find in the files that hold a
//! program's CPU code.

use std::fs;
use std::process::Command;

use sluice_abi::compile::VARIANT_KIND_VARIABLE;
use sluice_tests::{Cl, Devices, Kernel, Local, Range, test};

const SOURCE: &str = "\
float wave(float x) {
    return sin(x);
}
kernel void run(global float *x, local float *row) {
    row[get_local_id(0)] = wave(x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = row[0];
}";

/// A kernel has code only once it has been launched.
fn launched(cl: &Cl, options: &str) -> Kernel {
    let (kernel, values) = (cl.program(SOURCE, options).kernel("run"), cl.zeroed::<f32>(1024));
    cl.run(kernel.args(&[&values, &Local(256)]), Range::grouped([1024], [64]));
    kernel
}

/// What `gdb` says of the file that this process runs its kernels from.
fn gdb(commands: &[&str]) -> String {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("/code/sluice-")).expect("a mapped file");
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx", &line[line.find('/').unwrap()..]]);
    let output = gdb.args(commands.iter().flat_map(|command| ["-ex", command])).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

// A kernel is compiled to several *variants*, one for each vector width. The symbol of each is
// `NAME.xWIDTH`, so `run.x1` is the scalar code.
test!(kernels_are_named_with_no_option.only(Devices::Cpu));
fn kernels_are_named_with_no_option(cl: &Cl) {
    let _kernel = launched(cl, "");
    let functions = gdb(&["info functions"]);
    assert!(
        functions.contains("  run.x") && functions.contains("  sluice_kernel_run\n"),
        "{functions}"
    );
}

// The general variant has code for whole vectors, for masked ones and for single work-items.
test!(
    each_width_has_every_line_and_the_source_is_at_hand
        .only(Devices::Cpu)
        .with(&[(VARIANT_KIND_VARIABLE, "general")])
);
fn each_width_has_every_line_and_the_source_is_at_hand(cl: &Cl) {
    let _kernel = launched(cl, "-g");
    for (line, function) in [(2, "wave"), (5, "run"), (7, "run")] {
        let said = gdb(&[&format!("break source.cl:{line}"), "info breakpoints"]);
        let places = said.lines().filter(|place| {
            place.contains(&format!(" in {function} at ")) && place.ends_with(&format!(":{line}"))
        });
        assert!(places.count() >= 3, "{said}");
    }
    let listing = gdb(&["list source.cl:2"]);
    assert!(listing.contains("\n2\t    return sin(x);\n"), "{listing}");
}

test!(the_application_may_name_the_file.only(Devices::Cpu));
fn the_application_may_name_the_file(cl: &Cl) {
    let _kernel = launched(cl, "-g -s '/my kernels/wave.cl'");
    let said = gdb(&["info line wave.cl:7"]);
    assert!(said.starts_with("Line 7 of \"/my kernels/wave.cl\" starts at"), "{said}");
}

test!(lines_and_variables_hold_in_a_program_that_is_compiled_in_parts.only(Devices::Cpu));
fn lines_and_variables_hold_in_a_program_that_is_compiled_in_parts(cl: &Cl) {
    let kernel =
        |n| format!("kernel void k{n}(global float *x) {{ *x = total += tan(*x) + {n}; }}\n");
    let source = format!("global float total = 1;\n{}", String::from_iter((0..8).map(kernel)));
    let program = cl.program(source, "-g -cl-std=CL2.0");
    for n in 0..8 {
        let x = cl.buffer(&[0f32]);
        cl.run(program.kernel(&format!("k{n}")).args(&[&x]), 1);
        assert_eq!(cl.read(&x), [(1 + n * (n + 1) / 2) as f32]);
        let said = gdb(&[&format!("info line source.cl:{}", n + 2)]);
        assert!(said.contains(&format!("<k{n}.x")), "{said}");
    }
}
