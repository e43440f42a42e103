//! Tests of which kernels get a warp for each work-item, when their groups have only one.

use sluice_abi::facts::GridFacts;

use super::ptx_speed::{SINGLE, facts, kernel, variant};

const GROUPS_OF_ONE: GridFacts = GridFacts { has_groups_of_one: true, ..SINGLE };

/// The PTX of the kernel with this body, if its lanes share a loop.
fn distributed(body: &str) -> Option<String> {
    let (ptx, executable) = variant(&kernel(body), "-cl-std=CL2.0", facts(GROUPS_OF_ONE, &[]));
    let kernel = &executable.program.kernels[0];
    let has_warp = kernel.gpu.has_warp_per_item;
    // Code that makes no use of the fact must serve larger groups too.
    assert_eq!(kernel.geometry.grid.has_groups_of_one, has_warp);
    assert_eq!(ptx.contains(".maxntid 32\n"), has_warp, "{ptx}");
    has_warp.then_some(ptx)
}

#[test]
fn independent_iterations_are_shared_among_lanes() {
    for body in [
        "for (int i = 0; i < n; i++) out[i] = a[i] + a[i + 1];",
        "for (int i = n - 1; i >= 0; i--) out[x * n + i] *= sin(a[(int)a[i]]);",
        "for (uint i = 0; i < n; i++) out[i + x * (uint)n] += 1;",
        "for (int i = 0; i < n; i++) for (int c = 0; c < 3; c++) out[3 * i + c] += a[c];",
        "for (int i = 0; i < 999; i += 2) { float v = out[i]; out[i] = out[i + 1], out[i + 1] = v; }",
        "for (size_t i = 0; i < n; i++) *out++ = *a++;",
        "for (int i = 0; i < n; i++) { float v = 0; for (int j = 0; j < i; j++) v += a[j]; out[i] = v; }",
        "for (int t = 0; t < n; t++) for (int i = 0; i < n; i++) out[i] = out[i] * a[t] + 1;",
        "float own[300];
        for (int i = 0; i < 300; i++) own[i] = a[i];
        for (int i = 0; i < n; i++) out[i] = sin(own[i % 300]);",
        "local float tile[64];
        for (int i = me; i < 64; i += get_local_size(0)) tile[i] = a[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < n; i++) out[i] = tile[i % 64];",
    ] {
        assert!(distributed(body).is_some(), "{body}");
    }
}

#[test]
fn iterations_that_may_depend_on_each_other_are_not() {
    for body in [
        "out[x] = a[x];",
        "float sum = 0; for (int i = 0; i < n; i++) out[i] = sum += a[i];",
        "float last = 0; for (int i = 0; i < n; i++) out[i] = last = a[i]; out[n] = last;",
        "for (int i = 0; i < n; i++) out[i] = out[i + 1];",
        "for (int i = 0; i < n; i++) out[i + 40] = out[i];",
        "for (int i = 0; i < n; i++) out[i] /= out[y];",
        "for (int i = 0; i < n; i++) out[i * y] = a[i];",
        "for (int i = 0; i < n; i++) out[i / 2] = a[i];",
        "for (int i = 0; i < n; i++) out[(uchar)i] = a[i];",
        "for (int i = 0; i < n; i++) out[(uint)i << 30] = a[i];",
        "for (int i = 0; i < n; i++) out[(int)a[i]] = i;",
        "for (int i = 0; i < n; i++) if (a[i] > 0) *out = i;",
        "for (int i = 0; i < n; i++) vstore2((float2)a[i], 0, out + i);",
        "for (int i = 0; i < n; i++) { if (a[i] < 0) break; out[i] = 1; }",
        "for (int i = 0; i < n; i++) out[i] = (*(global float *global *)a)[i];",
        "float own[300]; for (int i = 0; i < n; i++) own[i] = a[i]; *out = own[y];",
    ] {
        assert!(distributed(body).is_none(), "{body}");
    }
}

#[test]
fn no_lane_repeats_a_side_effect() {
    for effect in [
        "atomic_inc((global int *)out);",
        "*(volatile global float *)out = 1;",
        "mem_fence(CLK_GLOBAL_MEM_FENCE);",
        r#"printf("once");"#,
        r#"asm("mov.u32 %0, %%laneid;" : "=r"(n));"#,
        "n = sub_group_reduce_add(n);",
        "n += get_sub_group_local_id();",
        "__builtin_memmove(out, out + 1, 4 * y);",
    ] {
        let body = format!("{effect} for (int i = 0; i < n; i++) out[i + 1] = a[i];");
        assert!(distributed(&body).is_none(), "{effect}");
    }
}

#[test]
fn a_serial_store_waits_for_all_lanes_if_any_might_read_it() {
    let barriers = |serial| {
        let body = format!("for (int i = 0; i < 32; i++) out[i] = sin(a[i]); {serial}");
        distributed(&body).unwrap().matches("bar.warp.sync").count()
    };
    assert_eq!(["", "out[n] = 1;", "out[n] += 1;"].map(barriers), [2, 2, 3]);
}

#[test]
fn a_kernel_that_is_mostly_serial_keeps_one_thread() {
    let body = "for (int i = 0; i < n; i++) out[i] = 0;
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) out[(int)a[j]] += a[i];";
    assert!(distributed(body).is_none());
}
