//! Tests that program binaries in version 1 of Sluice's format, which release 0.1.0 made, still
//! run. Every later release must run them, so they are never made again, and their sources are here
//! only to be read. The source of each `.bin` file is the `.cl` file of the same name, from which
//! the expected values follow.

use std::ptr::null;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Program, Range, create, info, test};

use crate::programs::{build, from_binary, link};

const EXECUTABLE: &[u8] = include_bytes!("executable.bin");
const OBJECT: &[u8] = include_bytes!("object.bin");
const LIBRARY: &[u8] = include_bytes!("library.bin");
const UNDEFINED: &[u8] = include_bytes!("undefined.bin");

fn load(cl: &Cl, binary: &[u8], kind: cl_program_binary_type) -> Program {
    assert!(binary.starts_with(b"SLUICEPB\x01\0\0\0"));
    let program = from_binary(cl, binary).unwrap();
    let found = info!(u32, clGetProgramBuildInfo(program.0, cl.device, CL_PROGRAM_BINARY_TYPE));
    assert_eq!(found, kind);
    program
}

fn executable(cl: &Cl) -> Program {
    let program = load(cl, EXECUTABLE, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_eq!(build(&program, c""), CL_SUCCESS, "{}", program.log(cl.device));
    program
}

test!(launches_nested_twice.subprocess());
fn launches_nested_twice(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let (kernel, out) = (executable(cl).kernel("nested"), cl.zeroed::<i32>(9));
    for (tag, launches) in [(1, 11), (2, 11 + 12)] {
        cl.run(kernel.args(&[&out, &[tag, 0, 0, 0, 0, 0, 0, 10]]), 1);
        let values = [20, 30, 50, 70, 70, 50, 30, 20].map(|value| value + tag);
        assert_eq!(cl.read(&out), [values.as_slice(), &[6 * launches]].concat());
    }
}

test!(an_executable_has_children_variables_and_printf);
fn an_executable_has_children_variables_and_printf(cl: &Cl) {
    let printed = String::from_utf8(cl.subprocess(launches_nested_twice, &[]).stdout).unwrap();
    assert_eq!(printed, "launch 11: child 0.5,31.0\nlaunch 12: child 0.5,32.0\n");
}

// The descriptions are what queries say of a kernel: an argument's name, and its group's size.
test!(an_executable_has_images_pipes_and_descriptions);
fn an_executable_has_images_pipes_and_descriptions(cl: &Cl) {
    let program = executable(cl);
    let (kernel, out) = (program.kernel("objects"), cl.zeroed::<i32>(4));
    assert_eq!(info!(str, clGetKernelArgInfo(kernel.0, 1, CL_KERNEL_ARG_NAME)), "picture");
    let required = CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
    assert_eq!(info!([usize], clGetKernelWorkGroupInfo(kernel.0, cl.device, required)), [4, 1, 1]);

    let format =
        cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
    let (mut pixels, flags) = ([9, 16], CL_MEM_COPY_HOST_PTR);
    let pixels = pixels.as_mut_ptr().cast();
    // SAFETY: zero is valid for each field.
    let mut shape: cl_image_desc = unsafe { std::mem::zeroed() };
    (shape.image_type, shape.image_width, shape.image_height) = (CL_MEM_OBJECT_IMAGE2D, 2, 1);
    let picture = create!(clCreateImage(cl.context, flags, &format, &shape, pixels)) as usize;
    let channel = create!(clCreatePipe(cl.context, 0, 4, 8, null())) as usize;
    cl.run(kernel.args(&[&out, &picture, &channel]), Range::grouped([4], [4]));
    assert_eq!(cl.read(&out), [53, 54, 53, 54]);
    cl.run(program.kernel("drain").args(&[&out, &channel]), 1);
    assert_eq!(cl.read(&out)[0], 53 + 50);
}

test!(an_object_and_a_library_link_with_each_other_and_with_new_code);
fn an_object_and_a_library_link_with_each_other_and_with_new_code(cl: &Cl) {
    let object = load(cl, OBJECT, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    let library = load(cl, LIBRARY, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    let source = "constant int bias = 5; int scaled(int2 pair) { return pair.x - pair.y; }";
    let new = crate::programs::object(cl, source, &[]);
    for (other, expected) in [(library, [101, 108, 115]), (new, [4, 5, 6])] {
        let (program, out) = (link(cl, c"", &[&object, &other]).0.unwrap(), cl.zeroed::<i32>(3));
        cl.run(program.kernel("run").args(&[&out]), 3);
        assert_eq!(cl.read(&out), expected);
    }
}

// The stored bitcode has marks, such as `nsw` and `noundef`, under which LLVM would take the kernel
// to have undefined behaviour. Sluice must remove them on loading, as it does from new code.
test!(stored_bitcode_loses_its_undefined_behaviour_too);
fn stored_bitcode_loses_its_undefined_behaviour_too(cl: &Cl) {
    let program = load(cl, UNDEFINED, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_eq!(build(&program, c""), CL_SUCCESS, "{}", program.log(cl.device));
    let out = cl.zeroed::<i32>(16);
    cl.run(program.kernel("run").args(&[&out]), Range::grouped([2], [2]));
    let out = cl.read(&out);
    assert_eq!((&out[..3], out[8..].iter().sum()), (&[1, 0x4000_0000, 1][..], 1));
}
