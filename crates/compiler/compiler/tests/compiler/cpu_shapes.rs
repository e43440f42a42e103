//! Tests that kernels in the shapes of real applications get the code that suits them, once the
//! size of their groups is known. The random kernels show that this code is right.

use sluice_abi::compile::{Goal, Request, Show, Simd, Target};
use sluice_abi::facts::Geometry;
use sluice_compiler::compile;

use crate::request;

/// The final IR for large launches in groups of this size, with AVX-512.
fn ir(source: &str, group: [u32; 3]) -> String {
    ir_for(Simd::Avx512, source, group)
}

fn ir_for(simd: Simd, source: &str, group: [u32; 3]) -> String {
    let target = Some(Target::Cpu { simd, width: None });
    let mut request = Request { target, ..request(source, "") };
    request.options.goal = Goal::Preview(Geometry::typical(group));
    request.options.show = Some(Show::Ir);
    let response = compile(&request);
    assert!(response.output.is_some(), "{}", response.log);
    response.shown
}

#[test]
fn a_pattern_of_local_ids_needs_no_gather() {
    let source = "kernel void run(global const float *in, global float *out) {
        int id = get_local_id(0);
        out[get_global_id(0)] = in[id / 8 * 4096 + id % 8];
    }";
    let ir = ir(source, [64, 1, 1]);
    assert!(ir.contains("load <8 x float>") && !ir.contains("gather"), "{ir}");
}

#[test]
fn a_reflected_index_is_mostly_loaded_whole() {
    let source = "kernel void run(global const float *in, global float *out, int width) {
        int x = get_global_id(0) - 3;
        out[get_global_id(0)] = in[x < 0 ? -x : x >= width ? 2 * width - x - 2 : x];
    }";
    let ir = ir(source, [64, 1, 1]);
    assert!(ir.contains("load <16 x float>") || ir.contains("load <32 x float>"), "{ir}");
}

#[test]
fn a_private_volatile_does_not_hide_a_stride() {
    let source = "kernel void run(global const float *in, global float *out) {
        volatile int at = get_global_id(0);
        out[get_global_id(0)] = in[at];
    }";
    let ir = ir(source, [64, 1, 1]);
    assert!(ir.contains("store volatile") && !ir.contains("gather"), "{ir}");
}

#[test]
fn a_lone_work_item_s_loop_over_structs_is_vectorised_in_spite_of_its_sum() {
    let source = "typedef struct { float x, weight; } Body;
    kernel void run(global const float *in, global float *out) {
        local Body bodies[32];
        for (int j = 0; j < 32; j++) bodies[j] = (Body){in[get_group_id(0) + j], in[j]};
        for (int i = 0; i < out[0]; i++) {
            float sum = 0;
            for (int j = 0; j < 32; j++) {
                float gap = bodies[j].x - in[i];
                if (gap * gap < 2) sum += exp(gap) * bodies[j].weight;
            }
            out[get_group_id(0) * 1000 + i] = sum;
        }
    }";
    let ir = ir(source, [1; 3]);
    assert!(ir.contains("scalef.ps.512") && !ir.contains("gather"), "{ir}");
}

#[test]
fn chains_of_look_ups_are_interleaved_scalar_code() {
    let source = "kernel void run(constant uint *table, global uint *out, int rounds) {
        uint state = out[get_global_id(0)];
        for (int i = 0; i < rounds; i++) state = table[state & 255] ^ table[state >> 24];
        out[get_global_id(0)] = state;
    }";
    let ir = ir(source, [8, 1, 1]);
    assert!(ir.contains("@run.x8(") && !ir.contains("gather") && !ir.contains("<8 x"), "{ir}");
}

#[test]
fn a_test_of_each_component_is_one_comparison() {
    let tests = (0..16).map(|index| format!("v.s{index:x} == wanted")).collect::<Vec<_>>();
    let source = format!(
        "kernel void run(global const uint16 *in, global uint *out, uint wanted) {{
            uint16 v = in[0] * in[1];
            if ({}) *out = 1;
        }}",
        tests.join(" || ")
    );
    let ir = ir(&source, [1; 3]);
    assert!(ir.contains("icmp eq <16 x i32>") && !ir.contains("extractelement <16 x i32>"), "{ir}");
}

#[test]
fn a_round_s_constant_is_added_off_the_critical_path() {
    let source = "kernel void run(global uint *data) {
        uint p = data[get_global_id(0)], q = 1;
        #pragma unroll
        for (uint k = 0; k < 30; k++) {
            uint next = rotate(q, 5u) + p + 1000003 * k;
            p = q, q = next;
        }
        data[get_global_id(0)] = q;
    }";
    let ir = ir(source, [64, 1, 1]);
    assert!(ir.contains("global i32 29000087") && !ir.contains("splat (i32 29000087)"), "{ir}");
}

#[test]
fn every_line_of_a_wide_load_is_prefetched() {
    let source = "kernel void run(global const float4 *in, global float4 *out, int count) {
        float4 sum = 0;
        for (int i = get_global_id(0); i < count; i += get_global_size(0)) sum += in[i];
        out[get_global_id(0)] = sum;
    }";
    let ir = ir(source, [64, 1, 1]);
    assert!(ir.matches("call void @llvm.prefetch").count() >= 4, "{ir}");
}

#[test]
fn pixels_of_three_bytes_are_stored_with_no_gaps() {
    let source = "kernel void run(global const uchar *in, global uchar *out) {
        vstore3(vload3(get_global_id(0), in).zyx, get_global_id(0), out);
    }";
    let ir = ir_for(Simd::Avx2, source, [64, 1, 1]);
    assert!(ir.contains("store <48 x i8>") || ir.contains("store <24 x i8>"), "{ir}");
}

#[test]
fn a_column_of_local_memory_needs_no_vector_of_indices_under_a_mask() {
    let source = "kernel void run(global float *data, int rows) {
        local float tile[16 * 17];
        int id = get_local_id(0);
        tile[get_local_id(1) * 17 + id] = data[get_global_id(1) * 4096 + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < rows) data[get_global_id(1) * 4096 + get_global_id(0)] = tile[id * 17 + rows];
    }";
    let ir = ir_for(Simd::Avx2, source, [16, 16, 1]);
    assert!(ir.contains("x float>") && !ir.contains("store volatile"), "{ir}");
}

#[test]
fn a_gathered_tile_is_prefetched_unless_data_chooses_its_rows() {
    let source = "kernel void run(global const float4 *in, global int *out, int steps) {
        local float4 tile[32];
        int id = get_local_id(0), row = ROW;
        for (int step = 0; step < steps; step++) {
            tile[id] += in[row * 1000 + step] * step;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[id] = tile[31 - id].x;
    }";
    let prefetches = |row| {
        let ir = ir_for(Simd::Avx2, &source.replace("ROW", row), [32, 1, 1]);
        ir.matches("call void @llvm.prefetch").count()
    };
    assert!(prefetches("id") >= 8 && prefetches("out[id]") < 8);
}

#[test]
fn long_chains_and_loops_over_bytes_are_four_registers_wide() {
    let is_widest = |body: &str| {
        let source = format!(
            "kernel void run(global const uchar *bytes, global float *out, int count) {{
                int id = get_global_id(0), sum = 0;
                {body}
            }}"
        );
        ir_for(Simd::Avx2, &source, [64, 1, 1]).contains("@run.x32(")
    };
    assert!(is_widest("out[id] = exp(sin(out[id]));"));
    assert!(is_widest("for (int i = 0; i < count; i++) sum += bytes[id + i] > 9; out[id] = sum;"));
    assert!(!is_widest("out[id] = 2 * out[id] + 1;"));
}

#[test]
fn a_loop_along_rows_takes_lanes_from_neighbouring_groups_and_one_down_columns_does_not() {
    let is_wider_than_a_group = |store: &str| {
        let source = format!(
            "kernel void run(global const float *in, global float *out, int n) {{
                int x = get_global_id(0), y = get_global_id(1);
                float sum = 0;
                for (int k = 0; k < n; k++) sum += in[(y + k) * 1024 + x];
                out[{store}] = sum;
            }}"
        );
        ir_for(Simd::Avx2, &source, [8, 8, 1]).contains("@run.x16(")
    };
    assert!(is_wider_than_a_group("y * 1024 + x"));
    assert!(!is_wider_than_a_group("x * 1024 + y"));
}
