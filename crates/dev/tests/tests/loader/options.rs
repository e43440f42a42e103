//! Tests of what the standard build options do to a program, and of inline assembly.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Range, info, setting, test};

/// Sets of options that cannot change an exact result: each only permits an optimisation, or asks
/// for what Sluice does anyway.
const HARMLESS: [&str; 5] = [
    "-cl-opt-disable -g -cl-kernel-arg-info",
    "-cl-denorms-are-zero -cl-mad-enable -cl-no-signed-zeros",
    "-cl-finite-math-only -cl-unsafe-math-optimizations -cl-strict-aliasing",
    "-cl-fast-relaxed-math -cl-single-precision-constant -Werror",
    "-cl-std=CL3.0 -cl-uniform-work-group-size -cl-no-subgroup-ifp -w",
];

test!(exact_results_survive_every_option);
fn exact_results_survive_every_option(cl: &Cl) {
    let source = "
        float neighbour(local float *row, float own) {
            row[get_local_id(0)] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            return row[get_local_id(0) ^ 1];
        }
        kernel void run(global float *x) {
            local float row[4];
            x += get_global_id(0);
            *x = mad(neighbour(row, *x), 2.0f, floor(*x));
        }";
    for options in HARMLESS {
        let values = cl.buffer(&[1.5f32, 2.5, 3.5, -4.5]);
        let kernel = cl.program(source, options).kernel("run");
        cl.run(kernel.args(&[&values]), Range::grouped([4], [4]));
        assert_eq!(cl.read(&values), [6.0, 5.0, -6.0, 2.0], "{options}");
    }
}

test!(division_and_roots_can_be_correctly_rounded);
fn division_and_roots_can_be_correctly_rounded(cl: &Cl) {
    let config = info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_SINGLE_FP_CONFIG));
    assert_ne!(config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 0);
    let source = "kernel void run(global float4 *x) {
        float4 in = x[get_global_id(0)];
        x[get_global_id(0)] = (float4)(in.x / in.y, sqrt(in.y), sqrt(in.zw));
    }";
    let kernel = cl.program(source, "-cl-fp32-correctly-rounded-divide-sqrt").kernel("run");
    // Positive numbers of every size, subnormal ones included.
    let scattered = |n: u32| f32::from_bits(n.wrapping_mul(0x9e37_79b9) % 0x7f7f_ffff + 1);
    let inputs: Vec<[f32; 4]> =
        (0..4096).map(|row| [0, 1, 2, 3].map(|lane| scattered(4 * row + lane))).collect();
    let values = cl.buffer(&inputs);
    cl.run(kernel.args(&[&values]), inputs.len());
    for (got, input @ [x, y, z, w]) in cl.read(&values).into_iter().zip(inputs) {
        assert_eq!(got, [x / y, y.sqrt(), z.sqrt(), w.sqrt()], "of {input:?}");
    }
}

test!(apostrophes_in_definitions_and_paths_are_kept);
fn apostrophes_in_definitions_and_paths_are_kept(cl: &Cl) {
    let folder = tempfile::TempDir::with_prefix("o'brien").unwrap();
    std::fs::write(folder.path().join("answer.h"), "#define ANSWER 42").unwrap();
    let source = "#include <answer.h>
        kernel void run(global int4 *out) { int a = 7; *out = (int4)(LETTER, SPACE, LINE, ANSWER); }";
    let options = format!(r"-DLETTER='a' -I {} -D SPACE=' ' -DLINE='\n'", folder.path().display());
    let out = cl.zeroed::<i32>(4);
    cl.run(cl.program(source, &options).kernel("run").args(&[&out]), 1);
    assert_eq!(cl.read(&out), [97, 32, 10, 42]);
}

test!(with_no_version_given_a_program_may_use_newer_features);
fn with_no_version_given_a_program_may_use_newer_features(cl: &Cl) {
    let source = "
        const int scale = 10;
        void put(int *to, int value) { *to = value; }
        kernel void run(global int *out) {
            local int shared[4];
            int own, id = get_global_linear_id();
            put(&own, work_group_scan_inclusive_add(1));
            put(shared + id, own * scale);
            work_group_barrier(CLK_LOCAL_MEM_FENCE);
            put(out + id, ((int *)shared)[id ^ 1] + work_group_reduce_add(1));
        }";
    let out = cl.zeroed::<i32>(4);
    cl.run(cl.program(source, "").kernel("run").args(&[&out]), Range::grouped([4], [4]));
    assert_eq!(cl.read(&out), [24, 14, 44, 34]);
}

test!(the_atomics_of_version_1_take_plain_pointers);
fn the_atomics_of_version_1_take_plain_pointers(cl: &Cl) {
    let source = "
        int count(int *counter) { return atomic_inc(counter); }
        kernel void run(global int *out) {
            local int next;
            if (get_local_id(0) == 0) next = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            int slot = count(&next);
            barrier(CLK_LOCAL_MEM_FENCE);
            count(out + slot);
            atomic_max((uint *)out + 64, next);
            atom_add(out + 65, 2);
            atomic_cmpxchg((int *)out + 66, 0, 7);
        }";
    let out = cl.zeroed::<i32>(67);
    cl.run(cl.program(source, "").kernel("run").args(&[&out]), Range::grouped([192], [64]));
    assert_eq!(cl.read(&out), [[3; 64].as_slice(), &[64, 384, 7]].concat());
}

test!(the_atomics_of_version_1_take_64_bits);
fn the_atomics_of_version_1_take_64_bits(cl: &Cl) {
    let source = "kernel void run(global long *out) {
        atomic_cmpxchg(out, 0L, 1L << 40);
        atomic_add(out, 1L << 41);
        atomic_inc((global int *)(out + 1));
    }";
    for options in ["-Werror", "-Werror -cl-std=CL3.0"] {
        let out = cl.zeroed::<i64>(2);
        cl.run(cl.program(source, options).kernel("run").args(&[&out]), 1);
        assert_eq!(cl.read(&out), [3 << 40, 1], "{options}");
    }
}

test!(assembly_that_is_empty_or_never_reached_builds_anywhere);
fn assembly_that_is_empty_or_never_reached_builds_anywhere(cl: &Cl) {
    let source = r#"
        int add(int a, int b, bool with_ptx) {
            if (!with_ptx) return a + b;
            asm("add.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
            return a;
        }
        kernel void run(global int *out) {
            int a = out[0], b = out[1];
            asm volatile("" : "+r"(a), "+r"(b) : "r"(5) : "memory");
            asm("" : "+r"(b));
            asm volatile("");
            out[0] = add(a, 2 * b, false);
        }"#;
    let out = cl.buffer(&[2, 20]);
    cl.run(cl.program(source, "").kernel("run").args(&[&out]), 1);
    assert_eq!(cl.read(&out), [42, 20]);
}

test!(inline_ptx_takes_each_kind_of_operand.only(Devices::Gpu));
fn inline_ptx_takes_each_kind_of_operand(cl: &Cl) {
    let out = cl.buffer(&[30i64, 0, 0, 0, 0, 0, 0]);
    let source = include_str!("inline_ptx.cl");
    cl.run(cl.program(source, "-Werror").kernel("run").args(&[&out]), 1);
    assert_eq!(cl.read(&out), [30, 42, 5, 1 << 40, 6, 7, 1]);
}

test!(every_vector_width_and_instruction_set_can_be_chosen.only(Devices::Cpu));
fn every_vector_width_and_instruction_set_can_be_chosen(cl: &Cl) {
    for width in ["1", "2", "4", "8", "16", "32", "64"] {
        for simd in ["sse", "avx2", "avx512"] {
            cl.subprocess(
                swap_neighbours,
                &[(setting::VECTOR_WIDTH, width), (setting::SIMD, simd)],
            );
        }
    }
}

test!(swap_neighbours.subprocess());
fn swap_neighbours(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *out) {
            local uint ids[100];
            ids[get_local_id(0)] = get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_global_id(0) % 3) out[get_global_id(0)] = ids[get_local_id(0) ^ 1];
        }",
    );
    let out = cl.zeroed::<u32>(200);
    cl.run(kernel.args(&[&out]), Range::grouped([200], [100]));
    assert!(cl.read(&out).into_iter().eq((0..200).map(|id| if id % 3 == 0 { 0 } else { id ^ 1 })));
}
