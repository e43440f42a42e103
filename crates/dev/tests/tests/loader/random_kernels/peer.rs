//! Checks the *reference*, the interpreter with which random kernels are compared, against
//! Oclgrind, an OpenCL implementation by other authors.

use sluice_tests::{Cl, Devices, Program, test};

use super::cases::Launches;
use super::workers::Subject;
use super::{LIMIT_SECONDS, WIDTHS, aimed_seeds, seeds};

/// Oclgrind cannot run code with a generic address space, which OpenCL C 2.0 always has.
const LANGUAGE: &str = "-cl-std=CL3.0 -cl-ext=+__opencl_c_fp64,+__opencl_c_images,\
    +__opencl_c_3d_image_writes,+__opencl_c_read_write_images,\
    +__opencl_c_program_scope_global_variables";
const SUB_GROUP_SIZE: usize = 8;

const OCLGRIND: Subject = Subject {
    launches: Launches::Short,
    sub_group_sizes: &[],
    sub_group_size: Some(SUB_GROUP_SIZE),
    build,
};

/// Oclgrind uses Clang and LLVM too. Neither may optimise, nor fold a cast that is out of range.
fn build(cl: &Cl, mut source: String) -> Program {
    for constant in ["1e20f", "1e30", "INFINITY", "NAN"] {
        source = source.replace(constant, &format!("unfolded({constant})"));
    }
    let options = format!("{LANGUAGE} -w -cl-opt-disable -DSUB_GROUP={SUB_GROUP_SIZE}u");
    cl.program(include_str!("peer.cl").to_owned() + &source, &options)
}

test!(worker.subprocess());
fn worker(cl: &Cl) {
    OCLGRIND.work(cl);
}

test!(the_reference_agrees_with_oclgrind.only(Devices::Cpu).limit_seconds(LIMIT_SECONDS));
fn the_reference_agrees_with_oclgrind(cl: &Cl) {
    let mut seeds = seeds(24);
    seeds.extend(aimed_seeds().step_by(WIDTHS.len()));
    seeds.retain(|&seed| !OCLGRIND.kernel(seed).source.contains("DIVERGENT"));
    OCLGRIND.check_all(&seeds, 1, |_| cl.kind.command_under("oclgrind", worker));
}
