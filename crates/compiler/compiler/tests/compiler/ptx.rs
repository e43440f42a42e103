//! Tests of the GPU back end that need no GPU. They inspect its PTX, and assemble it with NVIDIA's
//! `ptxas`.
//!
//! A *child* is a block that is passed to `enqueue_kernel`, and the *dispatcher* is the persistent
//! kernel that runs the children.

use std::process::Command;

use sluice_abi::compile::{Request, Target};
use sluice_abi::gpu::DISPATCHER;
use sluice_abi::program::Program;
use sluice_compiler::compile;

use super::request;

/// The PTX for a compute capability, such as 90 for 9.0, and the description of the program's
/// kernels. The error is the build log.
pub fn generate(source: &str, options: &str, capability: u32) -> Result<(String, Program), String> {
    let target = Some(Target::Gpu { capability });
    let response = compile(&Request { target, ..request(source, options) });
    let executable = response.output.ok_or(response.log)?.executable.unwrap();
    Ok((String::from_utf8(executable.code).unwrap(), executable.program))
}

/// Returns the PTX once `ptxas` has accepted it.
pub fn assembled(source: &str, options: &str, capability: u32) -> String {
    let (ptx, _) = generate(source, options, capability).unwrap();
    assemble(&ptx, capability);
    ptx
}

/// Panics unless `ptxas` accepts `ptx`.
pub fn assemble(ptx: &str, capability: u32) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("program.ptx"), ptx).unwrap();
    let ptxas = std::env::var_os("PTXAS").unwrap_or("ptxas".into());
    let output = Command::new(&ptxas)
        .args([&format!("-arch=sm_{capability}"), "-O1", "-o"])
        .args(["program.cubin", "program.ptx"].map(|name| folder.path().join(name)))
        .output()
        .unwrap_or_else(|error| {
            panic!("cannot run {ptxas:?}: {error}; run `cargo xtask test`, or set PTXAS")
        });
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

const PLAIN: &str = r#"
    typedef struct { float4 rows[9]; } Table;
    constant char text[] = "addrspace(4)";
    constant float weights[] = {1, 2, 3, 5};
    constant float *constant tables[] = {weights, weights + 1};
    global long total;
    global long *global totals[] = {&total, 0};
    kernel void mixed(global Table *out, constant Table *in, Table table, local int *lent) {
        local float own[64];
        size_t i = get_global_id(0), me = get_local_id(1);
        own[me] = sin(tables[i % 2][i % 3]) / sqrt(table.rows[i].x) + text[i];
        int *either = i % 2 ? (int *)lent : (int *)out;
        atomic_fetch_add((atomic_int *)either, to_local(either) != 0);
        atom_add(totals[i], get_num_groups(2));
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = in[i];
        out[i].rows[0] = own[63 - me] + (float)pow(2.5, (double)i);
        printf("%zu\n", i);
    }
    kernel __attribute__((reqd_work_group_size(8, 4, 1))) void empty(void) {}"#;

#[test]
fn line_numbers_leave_the_code_optimised() {
    let source = "kernel void k(global float *x) {\n *x = exp(*x);\n }";
    let ptx = assembled(source, "-g -s /café/k.cl", 90);
    assert!(ptx.contains(".loc\t1 2 ") && ptx.contains(".target sm_90\n"), "{ptx}");
}

#[test]
fn inline_assembly_assembles_and_keeps_a_carry_whose_sum_is_unused() {
    assembled(include_str!("../../../../dev/tests/tests/loader/inline_ptx.cl"), "-Werror", 90);
    let source = r#"kernel void k(global uint *x) {
        uint low;
        asm("add.cc.u32 %0, %1, %2;" : "=r"(low) : "r"(x[0]), "r"(x[1]));
        asm("addc.u32 %0, 0, 0;" : "=r"(x[2]));
    }"#;
    let ptx = assembled(source, "", 90);
    assert!(ptx.find("add.cc.u32").unwrap() < ptx.find("addc.u32").unwrap(), "{ptx}");
}

#[test]
fn assembly_in_a_child_does_not_read_the_dispatchers_ids() {
    let source = include_str!("../../../../dev/tests/tests/loader/nested/ids_in_assembly.cl");
    let ptx = assembled(source, "-cl-std=CL2.0", 90);
    let dispatcher = ptx.split(".entry ").find(|it| it.starts_with(DISPATCHER)).unwrap();
    let dispatcher = dispatcher.split("\n}\n").next().unwrap();
    assert!(
        dispatcher.contains("mad.lo.u32 id") && dispatcher.contains("mov.v4.u32"),
        "{dispatcher}"
    );
    // The dispatcher itself has only one dimension.
    for register in ["%tid.y", "%ntid.y", "%ctaid.y", "%nctaid.z", "%ctaid;"] {
        assert!(!dispatcher.contains(register), "{register}");
    }
}

#[test]
fn plain_kernels_assemble_for_old_and_new_gpus() {
    for capability in [75, 86, 90, 120] {
        let ptx = assembled(PLAIN, "-cl-std=CL2.0 -g", capability);
        assert!(!ptx.contains(DISPATCHER));
    }
}

#[test]
fn every_form_of_enqueue_assembles() {
    let ptx = assembled(include_str!("../files/enqueue_forms.cl"), "-cl-std=CL3.0", 90);
    assert!(ptx.contains(DISPATCHER));
}

#[test]
fn images_and_samplers_assemble() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        constant sampler_t FIXED = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT;
        kernel void blend(image3d_t a, image1d_array_t b, read_write image2d_t c, sampler_t given) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageh(c, at, read_imageh(a, given, read_imagef(c, at)));
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{
                write_imagei(c, at, read_imagei(b, FIXED, convert_float2(at)));
            });
        }";
    assert!(assembled(source, "-cl-std=CL2.0", 90).contains(DISPATCHER));
}

#[test]
fn a_child_may_have_barriers_and_a_kernels_local_variables() {
    let source = "
        kernel void reverse(global int *out) {
            local int row[100];
            row[get_local_id(0)] = out[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = row[get_local_size(0) - 1 - get_local_id(0)];
        }
        kernel void run(global int *out) {
            barrier(CLK_GLOBAL_MEM_FENCE);
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(200, 100), ^{ reverse(out); });
        }";
    let ptx = assembled(source, "-cl-std=CL2.0", 75);
    // The read-only cache would give the dispatcher stale data from before an earlier child wrote
    // it.
    assert!(!ptx.contains("ld.global.nc"));
    let (_, program) = generate(source, "-cl-std=CL2.0", 75).unwrap();
    let local_bytes: Vec<_> = program.kernels.iter().map(|kernel| kernel.local_bytes).collect();
    assert_eq!(local_bytes, [400, 16, 512]);
}

#[test]
fn children_that_use_sub_groups_run_a_whole_group_at_a_time() {
    let source = "
        kernel void run(global double *x) {
            x[0] = work_group_scan_exclusive_min(x[1]) + sub_group_non_uniform_reduce_mul(x[2]);
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(70), ^{
                if (sub_group_elect())
                    enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ x[3] = 1; });
                sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
                x[get_sub_group_id()] = sub_group_reduce_add(x[4]) + sub_group_any(x[5] > 0);
            });
        }";
    assert!(assembled(source, "-cl-std=CL2.0", 75).contains("shfl.sync.idx"));
    let (_, program) = generate(source, "-cl-std=CL2.0", 75).unwrap();
    let grouped: Vec<_> = program.kernels.iter().map(|kernel| kernel.has_barriers).collect();
    assert_eq!(grouped, [true, true, false]);
}

#[test]
fn events_need_no_block() {
    let source = "kernel void run(void) { release_event(create_user_event()); }";
    assert!(assembled(source, "-cl-std=CL2.0", 90).contains(DISPATCHER));
}

#[test]
fn constants_are_read_only_global_memory() {
    let (ptx, _) = generate(PLAIN, "-cl-std=CL2.0", 90).unwrap();
    assert!(ptx.contains("ld.global.nc") && !ptx.contains(".const"), "{ptx}");
    let text = b"addrspace(4)".map(|byte| byte.to_string()).join(", ");
    assert!(ptx.contains(&text), "{ptx}");
}

#[test]
fn structs_are_copied_in_wide_accesses() {
    let source = "
        typedef struct { float4 rows[20]; } Table;
        kernel void copy(global Table *to, global Table *from) { *to = *from; }";
    let (ptx, _) = generate(source, "", 90).unwrap();
    assert!(!ptx.contains("st.global.b8"), "{ptx}");
}

#[test]
fn pipes_assemble_and_move_whole_words() {
    let source = "kernel void run(read_only pipe float4 from, write_only pipe float4 to) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{
            reserve_id_t id = sub_group_reserve_write_pipe(to, get_pipe_num_packets(from));
            sub_group_commit_write_pipe(to, id);
            work_group_commit_read_pipe(from, work_group_reserve_read_pipe(from, 1));
        });
    }";
    assembled(source, "-cl-std=CL3.0", 75);
    let source = "kernel void run(read_only pipe float4 from, global float4 *to) {
        read_pipe(from, to + get_global_id(0));
    }";
    let ptx = assembled(source, "-cl-std=CL3.0", 90);
    assert!(!ptx.contains("st.global.b8"), "{ptx}");
}

#[test]
fn division_is_exact_only_on_request() {
    let source = "kernel void run(global float4 *x) { x[0] = sqrt(x[1] / x[2]) + 1 / x[3]; }";
    let (ptx, _) = generate(source, "", 90).unwrap();
    assert!(ptx.contains("div.full.f32") && ptx.contains("rcp.approx.f32"), "{ptx}");
    let (ptx, _) = generate(source, "-cl-fp32-correctly-rounded-divide-sqrt", 90).unwrap();
    assert!(ptx.contains("div.rn.f32") && ptx.contains("sqrt.rn.f32"), "{ptx}");
    assert!(!ptx.contains(".approx"), "{ptx}");
}

#[test]
fn the_ptx_is_no_newer_than_the_gpu_needs() {
    let header = |capability| {
        let (ptx, _) = generate("kernel void run(void) {}", "", capability)?;
        let lines = ptx.lines().filter(|line| line.starts_with(".ver") || line.starts_with(".tar"));
        Ok::<_, String>(lines.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(header(70).unwrap(), ".version 8.0 .target sm_70");
    assert_eq!(header(95).unwrap(), ".version 8.0 .target sm_90");
    assert!(header(61).unwrap_err().contains("this one has 6.1"));
}

#[test]
fn too_much_local_memory_names_the_kernel() {
    let source = "kernel void big(global int *x) { local int a[64000]; a[*x] = 1; *x = a[x[1]]; }";
    assert!(generate(source, "", 90).unwrap_err().contains("`big` declares 256000 bytes"));
}

#[test]
fn an_absolute_difference_is_one_instruction() {
    let source = "kernel void run(global uchar *x, global int *y) {
        x[0] = abs_diff(x[1], x[2]), y[0] = abs_diff(y[1], y[2]);
    }";
    let ptx = assembled(source, "", 90);
    assert!(ptx.contains("sad.u32") && ptx.contains("sad.s32"), "{ptx}");
}

#[test]
fn narrow_indices_are_neither_merged_nor_added_in_16_bits() {
    for ty in ["char", "uchar", "short", "ushort"] {
        let source = format!(
            "kernel void run(global const int *table, global int *out) {{
                {ty} at = *out;
                *out = table[({ty})(at + 7)] - table[({ty})(at + 1)];
            }}"
        );
        let ptx = assembled(&source, "", 90);
        let is_merged = ptx.contains("+24]") || ptx.contains("+-24]");
        assert!(!is_merged && !ptx.contains("add.s16"), "{ptx}");
    }
}
