//! Tests that the GPU back end's optimisations apply, by inspecting the PTX.
//!
//! Each kernel has a *general* entry, and may have entries that are *specialised* for launches with
//! aligned buffers that do not overlap. In one of those a CUDA block runs a single work-group. In a
//! thread-coarsened one it runs several, such as four.

use sluice_abi::gpu::SpecialisedEntry;

use super::ptx::{assembled, generate};

/// The entries of the kernel `run`: the general one, and the specialised ones in which a block runs
/// one work-group and four.
const GENERAL: &str = "sluice_kernel_run";
const SINGLE: &str = "sluice_plain1_run";
const FOUR: &str = "sluice_plain4_run";

fn kernel(body: &str) -> String {
    format!(
        "kernel void run(global const float *a, global float *out, int n) {{
            int x = get_global_id(0), y = get_global_id(1), me = get_local_id(0);
            {body}
        }}"
    )
}

/// The PTX of one entry of the kernel with this body.
fn entry(body: &str, name: &str) -> String {
    let ptx = assembled(&kernel(body), "-cl-std=CL2.0", 90);
    let found = ptx.split(".entry ").find(|entry| entry.starts_with(name));
    found.unwrap_or_else(|| panic!("no `{name}` in\n{ptx}")).to_owned()
}

fn specialised_entries(body: &str) -> Vec<SpecialisedEntry> {
    generate(&kernel(body), "-cl-std=CL2.0", 90)
        .unwrap()
        .1
        .kernels
        .remove(0)
        .gpu
        .specialised_entries
}

#[test]
fn only_a_specialised_entry_assumes_that_buffers_are_aligned_and_apart() {
    let body = "for (int k = 0; k < 4; k++) out[4 * x + k] = a[4 * x + k];";
    let (general, single) = (entry(body, GENERAL), entry(body, SINGLE));
    assert!(!general.contains(".nc") && !general.contains(".v4"), "{general}");
    assert!(single.contains("ld.global.nc.v4") && single.contains("st.global.v4"), "{single}");
}

#[test]
fn a_buffer_that_may_be_written_is_not_read_through_the_read_only_cache() {
    for write in ["out[x] = 1;", "**(global float *global *)a = 1;"] {
        let single = entry(&format!("{write} out[n] = out[x + 1] + out[y];"), SINGLE);
        assert!(!single.contains("ld.global.nc"), "{single}");
    }
}

#[test]
fn coarsened_rows_share_their_loads() {
    let four = entry("out[y * 64 + x] = a[y * 64 + x] + a[y * 64 + 64 + x];", FOUR);
    // Five for the four rows, and two in the code for a work-group that is left over, which gets a
    // block to itself.
    assert_eq!(four.matches("ld.global").count(), 5 + 2, "{four}");
}

#[test]
fn coarsened_groups_share_barriers_and_the_tiles_that_are_the_same_for_all() {
    let body = "
        local float own[64], same[64];
        own[me] = a[x], same[me] = a[me];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[x] = own[63 - me] * same[63 - me];";
    let four = entry(body, FOUR);
    assert_eq!(four.matches("bar.sync").count(), 1 + 1, "{four}");
    assert_eq!(four.matches("st.shared").count(), 5 + 2, "{four}");
}

#[test]
fn groups_that_might_wait_for_each_other_are_not_coarsened() {
    let is_coarsened =
        |body| specialised_entries(body).iter().any(|specialised| specialised.groups > 1);
    assert!(is_coarsened("if (x < n) out[x] = atomic_inc((global int *)out) + a[x];"));
    assert!(!is_coarsened("while (atomic_or((global int *)out, 0) != x); out[0] = x + 1;"));
    assert!(!is_coarsened("while (*(volatile global int *)out != n); out[x] = 1;"));
    assert!(!is_coarsened("if (a[x] > 0) barrier(CLK_GLOBAL_MEM_FENCE); out[x] = 1;"));
    assert!(!is_coarsened("out[x] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); out[y] = 2;"));
}

#[test]
fn no_entry_is_added_that_cannot_gain() {
    assert_eq!(specialised_entries("float v = 1; while (v < x) v *= 1.5f; out[x] = v;"), []);
    assert_eq!(specialised_entries(r#"printf("%f", a[x] + a[x + 1]);"#), []);
}

#[test]
fn a_large_program_has_specialised_entries_only_for_some_kernels() {
    let one =
        |index| kernel("out[x] = lgamma(a[x]) + a[x + 1];").replace("run", &format!("k{index}"));
    let (_, program) = generate(&(0..16).map(one).collect::<String>(), "", 90).unwrap();
    let served =
        program.kernels.iter().filter(|kernel| !kernel.gpu.specialised_entries.is_empty()).count();
    assert!((1..16).contains(&served), "{served}");
}

#[test]
fn a_loop_with_the_global_size_as_its_stride_is_unrolled() {
    let body =
        "float sum = 0; for (int i = x; i < n; i += get_global_size(0)) sum += a[i]; out[x] = sum;";
    let single = entry(body, SINGLE);
    assert!(single.matches("ld.global").count() > 4 && single.contains(".maxnreg 128"), "{single}");
}

#[test]
fn a_loop_that_fills_local_memory_stays_small() {
    let body = "
        local float tile[256];
        for (int i = me; i < 256; i += get_local_size(0)) tile[i] = a[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[x] = tile[n];";
    let single = entry(body, SINGLE);
    assert!(single.matches("ld.global").count() == 1 && !single.contains(".maxnreg"), "{single}");
}

#[test]
fn a_private_array_that_only_counters_index_is_in_registers() {
    let private_bytes = |index| {
        let body = format!(
            "float w[96];
            for (int t = 0; t < 96; t++) w[t] = t < 2 ? a[t] : exp(w[t - 1]) + w[t - 2];
            out[x] = w[{index}];"
        );
        generate(&kernel(&body), "", 90).unwrap().1.kernels[0].private_bytes
    };
    assert_eq!((private_bytes("95"), private_bytes("n")), (0, 384));
}

#[test]
fn a_root_skips_subnormal_numbers_only_where_there_are_none() {
    let flushes = |argument| {
        let body = format!("*out = rsqrt({argument}) * sqrt({argument});");
        entry(&body, GENERAL).matches("sqrt.approx.ftz").count()
    };
    assert_eq!(flushes("a[0] * a[1] + 0.01f"), 2);
    assert_eq!(flushes("a[0] * a[1] + 1e-30f"), 0);
    assert_eq!(flushes("a[0] * 0.01f + a[1]"), 0);
}
