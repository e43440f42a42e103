//! Tests of building, compiling and linking programs, and of their binaries.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Kernel, Program, call, check, create, info, setting, test, try_create};

const ANSWER: &str = "kernel void run(global int *out) { *out = ANSWER; }";

fn from_source(cl: &Cl, source: &str) -> Program {
    Program::from_raw(create!(clCreateProgramWithSource(
        cl.context,
        1,
        &source.as_ptr().cast(),
        &source.len()
    )))
}

/// The program, or the error, which the binary's own status must repeat.
pub fn from_binary(cl: &Cl, binary: &[u8]) -> Result<Program, cl_int> {
    let (size, bytes, mut status) = (binary.len(), binary.as_ptr(), 1);
    let made = try_create!(clCreateProgramWithBinary(
        cl.context,
        1,
        &cl.device,
        &size,
        &bytes,
        &mut status
    ));
    assert_eq!(status, made.err().unwrap_or(CL_SUCCESS));
    made.map(Program::from_raw)
}

pub fn binary_of(program: &Program) -> Vec<u8> {
    let mut binary = vec![0; info!(usize, clGetProgramInfo(program.0, CL_PROGRAM_BINARY_SIZES))];
    let mut target = binary.as_mut_ptr();
    check!(clGetProgramInfo(
        program.0,
        CL_PROGRAM_BINARIES,
        8,
        (&raw mut target).cast(),
        null_mut()
    ));
    binary
}

pub fn build(program: &Program, options: &CStr) -> cl_int {
    call!(clBuildProgram(program.0, 0, null(), options.as_ptr(), None, null_mut()))
}

pub fn object(cl: &Cl, source: &str, headers: &[(&CStr, &str)]) -> Program {
    let program = from_source(cl, source);
    let texts: Vec<_> = headers.iter().map(|(_, text)| from_source(cl, text)).collect();
    let handles: Vec<_> = texts.iter().map(|text| text.0).collect();
    let names: Vec<_> = headers.iter().map(|(name, _)| name.as_ptr()).collect();
    let (count, handles, names) = match headers.len() {
        0 => (0, null(), null()),
        count => (count as u32, handles.as_ptr(), names.as_ptr()),
    };
    check!(clCompileProgram(program.0, 0, null(), null(), count, handles, names, None, null_mut()));
    program
}

pub fn link(cl: &Cl, options: &CStr, inputs: &[&Program]) -> (Option<Program>, cl_int) {
    let inputs: Vec<_> = inputs.iter().map(|input| input.0).collect();
    let (options, count, list, mut error) =
        (options.as_ptr(), inputs.len() as u32, inputs.as_ptr(), 1);
    let made = call!(clLinkProgram(
        cl.context,
        0,
        null(),
        options,
        count,
        list,
        None,
        null_mut(),
        &mut error
    ));
    ((!made.is_null()).then(|| Program::from_raw(made)), error)
}

/// The build status and the binary's type.
fn state(cl: &Cl, program: &Program) -> (cl_int, u32) {
    let ask = |name| info!(cl_int, clGetProgramBuildInfo(program.0, cl.device, name));
    (ask(CL_PROGRAM_BUILD_STATUS), ask(CL_PROGRAM_BINARY_TYPE) as u32)
}

fn answer(cl: &Cl, program: &Program) -> i32 {
    let out = cl.zeroed(1);
    cl.run(program.kernel("run").args(&[&out]), 1);
    cl.read(&out)[0]
}

test!(a_program_can_be_built_again_unless_it_has_kernels);
fn a_program_can_be_built_again_unless_it_has_kernels(cl: &Cl) {
    let program = from_source(cl, ANSWER);
    let kernel =
        |name: &CStr| try_create!(clCreateKernel(program.0, name.as_ptr())).map(Kernel::from_raw);
    assert_eq!(state(cl, &program), (CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_NONE));
    assert_eq!(build(&program, c"-no-such-option"), CL_INVALID_BUILD_OPTIONS);
    assert!(program.log(cl.device).contains("`-no-such-option`"));
    assert_eq!(build(&program, c""), CL_BUILD_PROGRAM_FAILURE);
    assert!(program.log(cl.device).contains(":1:43: error"), "{}", program.log(cl.device));
    assert_eq!(state(cl, &program), (CL_BUILD_ERROR, CL_PROGRAM_BINARY_TYPE_NONE));
    assert_eq!(kernel(c"run").err(), Some(CL_INVALID_PROGRAM_EXECUTABLE));

    assert_eq!(build(&program, c"-DANSWER=1"), CL_SUCCESS);
    assert_eq!(state(cl, &program), (CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_EXECUTABLE));
    assert_eq!(kernel(c"walk").err(), Some(CL_INVALID_KERNEL_NAME));
    let held = kernel(c"run");
    assert_eq!(build(&program, c"-DANSWER=2"), CL_INVALID_OPERATION);
    assert_eq!(answer(cl, &program), 1);
    drop(held);
    assert_eq!(build(&program, c"-DANSWER=2"), CL_SUCCESS);
    assert_eq!(answer(cl, &program), 2);
}

test!(source_is_joined_without_terminators);
fn source_is_joined_without_terminators(cl: &Cl) {
    let strings =
        [c"kernel void ".as_ptr(), c"run(global int *x)".as_ptr(), c"{ *x = 3; }junk".as_ptr()];
    let program = Program::from_raw(create!(clCreateProgramWithSource(
        cl.context,
        3,
        strings.as_ptr(),
        [13, 0, 11].as_ptr()
    )));
    let source = info!(str, clGetProgramInfo(program.0, CL_PROGRAM_SOURCE));
    assert_eq!(source, "kernel void run(global int *x){ *x = 3; }");
}

test!(the_callback_hears_of_every_build);
fn the_callback_hears_of_every_build(cl: &Cl) {
    extern "C" fn note(program: cl_program, seen: *mut c_void) {
        // SAFETY: it is the vector below, which outlives the call.
        unsafe { (*seen.cast::<Vec<cl_program>>()).push(program) };
    }
    let (program, mut seen) = (from_source(cl, ANSWER), Vec::<cl_program>::new());
    for options in [c"", c"-DANSWER=1"] {
        call!(clBuildProgram(
            program.0,
            0,
            null(),
            options.as_ptr(),
            Some(note),
            (&raw mut seen).cast()
        ));
    }
    assert_eq!(seen, [program.0; 2]);
}

test!(a_binary_runs_as_its_source_did);
fn a_binary_runs_as_its_source_did(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(9), ^{ atomic_inc(out); });
    }";
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let binary = binary_of(&cl.program(source, "-cl-std=CL2.0"));
    let program = from_binary(cl, &binary).unwrap();
    assert_eq!(state(cl, &program), (CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_EXECUTABLE));
    assert_eq!(build(&program, c""), CL_SUCCESS);
    assert_eq!(info!(str, clGetProgramInfo(program.0, CL_PROGRAM_KERNEL_NAMES)), "run");
    assert_eq!(answer(cl, &program), 9);
    assert_eq!(binary_of(&program), binary);
}

test!(print_binary.subprocess());
fn print_binary(cl: &Cl) {
    println!("{:?}", binary_of(&cl.program(ANSWER, "-DANSWER=6")));
}

test!(a_binary_for_another_machine_is_rebuilt);
fn a_binary_for_another_machine_is_rebuilt(cl: &Cl) {
    let printed = cl.subprocess(print_binary, &[(setting::VECTOR_WIDTH, "2")]).stdout;
    let numbers = String::from_utf8(printed).unwrap();
    let binary: Vec<u8> = numbers.split(['[', ']', ',']).flat_map(|it| it.trim().parse()).collect();
    let program = from_binary(cl, &binary).unwrap();
    assert_eq!(build(&program, c""), CL_SUCCESS);
    assert_eq!(answer(cl, &program), 6);
}

test!(a_damaged_binary_is_refused);
fn a_damaged_binary_is_refused(cl: &Cl) {
    let good = binary_of(&cl.program(ANSWER, "-DANSWER=1"));
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for bad in [&flipped, &good[..good.len() - 1], &good[..5], ANSWER.as_bytes()] {
        assert_eq!(from_binary(cl, bad).err(), Some(CL_INVALID_BINARY));
    }
    assert_eq!(from_binary(cl, &[]).err(), Some(CL_INVALID_VALUE));
}

test!(objects_and_libraries_link);
fn objects_and_libraries_link(cl: &Cl) {
    let headers =
        [(c"maths/twice.h", "int twice(int x);"), (c"answer.h", "#define ANSWER twice(21)")];
    let main =
        object(cl, &format!("#include <maths/twice.h>\n#include \"answer.h\"\n{ANSWER}"), &headers);
    let twice = object(cl, "int twice(int x) { return 2 * x; }", &[]);
    assert_eq!(state(cl, &twice), (CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT));
    let library = link(cl, c"-create-library", &[&twice]).0.unwrap();
    let library = from_binary(cl, &binary_of(&library)).unwrap();
    assert_eq!(state(cl, &library).1, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    let whole = link(cl, c"", &[&main, &library]).0.unwrap();
    assert_eq!(answer(cl, &whole), 42);

    let open = link(cl, c"-create-library -enable-link-options", &[&twice]).0.unwrap();
    let options = c"-cl-denorms-are-zero -cl-no-signed-zeros -cl-fast-relaxed-math";
    assert_eq!(answer(cl, &link(cl, options, &[&main, &open]).0.unwrap()), 42);

    let (broken, error) = link(cl, c"", &[&main]);
    assert_eq!(error, CL_LINK_PROGRAM_FAILURE);
    assert!(broken.unwrap().log(cl.device).contains("twice"));
    assert_eq!(link(cl, c"-DX", &[&main]).1, CL_INVALID_LINKER_OPTIONS);
    assert_eq!(link(cl, c"", &[&main, &whole]).1, CL_INVALID_OPERATION);
}
