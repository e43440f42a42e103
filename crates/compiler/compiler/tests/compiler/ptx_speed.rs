//! Tests that the GPU back end's optimisations apply, by inspecting the PTX.
//!
//! A kernel's *general* variant can run any launch. One that is *specialised* is for launches with
//! aligned buffers that do not overlap. If they have enough groups, it may be thread-coarsened, so
//! that a CUDA block runs several of them, such as four.

use sluice_abi::compile::{Goal, Input, Request, Target, Variant};
use sluice_abi::facts::{Facts, Geometry, GridFacts, KnownArgument};
use sluice_abi::gpu::Coarsening;
use sluice_abi::program::{Executable, Filter, Trial};
use sluice_compiler::compile;

use super::ptx::{assemble, generate};
use super::request;

pub const GENERAL: GridFacts = GridFacts {
    group_bound: 0,
    is_plain: false,
    are_buffers_apart: false,
    has_groups_of_one: false,
    most_coarsening: [0; 2],
};
pub const SINGLE: GridFacts = GridFacts {
    group_bound: 256,
    is_plain: true,
    are_buffers_apart: true,
    has_groups_of_one: false,
    most_coarsening: [1; 2],
};
const FOUR: GridFacts = GridFacts { most_coarsening: [4; 2], ..SINGLE };

/// What a build for a GPU gives, and the program's bitcode.
fn describe(source: &str, options: &str) -> (Executable, Vec<u8>) {
    let mut request =
        Request { target: Some(Target::Gpu { capability: 90 }), ..request(source, options) };
    request.options.goal = Goal::Description;
    let response = compile(&request);
    let output = response.output.expect(&response.log);
    (output.executable.unwrap(), output.bitcode.into_vec())
}

/// A variant of the kernel `run`, once `ptxas` has accepted its PTX.
pub fn variant(source: &str, options: &str, facts: Facts) -> (String, Executable) {
    let input = Input::Bitcode(vec![describe(source, options).1.into()]);
    let mut request =
        Request { input, target: Some(Target::Gpu { capability: 90 }), ..request("", "") };
    request.options.goal =
        Goal::Variant(Variant { kernel: "run".into(), facts, sub_group_size: None });
    let executable = compile(&request).output.unwrap().executable.unwrap();
    let ptx = String::from_utf8(executable.code.clone()).unwrap();
    assemble(&ptx, 90);
    (ptx, executable)
}

pub fn facts(grid: GridFacts, arguments: &[(u32, u64)]) -> Facts {
    let arguments =
        arguments.iter().map(|&(index, value)| KnownArgument { index, value }).collect();
    Facts { geometry: Geometry { grid, ..Geometry::default() }, arguments }
}

pub fn kernel(body: &str) -> String {
    format!(
        "kernel void run(global const float *a, global float *out, int n) {{
            int x = get_global_id(0), y = get_global_id(1), me = get_local_id(0);
            {body}
        }}"
    )
}

/// The PTX of one variant of the kernel with this body.
pub fn entry(body: &str, grid: GridFacts) -> String {
    variant(&kernel(body), "-cl-std=CL2.0", facts(grid, &[])).0
}

fn is_coarsened(body: &str) -> bool {
    let (_, executable) = variant(&kernel(body), "-cl-std=CL2.0", facts(FOUR, &[]));
    executable.program.kernels[0].gpu.coarsening != Coarsening::NONE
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
    assert!(is_coarsened("if (x < n) out[x] = atomic_inc((global int *)out) + a[x];"));
    assert!(!is_coarsened("while (atomic_or((global int *)out, 0) != x); out[0] = x + 1;"));
    assert!(!is_coarsened("while (*(volatile global int *)out != n); out[x] = 1;"));
    assert!(!is_coarsened("if (a[x] > 0) barrier(CLK_GLOBAL_MEM_FENCE); out[x] = 1;"));
    assert!(!is_coarsened("out[x] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); out[y] = 2;"));
}

#[test]
fn kernels_that_cannot_gain_are_not_coarsened() {
    assert!(!is_coarsened("float v = 1; while (v < x) v *= 1.5f; out[x] = v;"));
    assert!(!is_coarsened(r#"printf("%f", a[x] + a[x + 1]);"#));
}

#[test]
fn a_variant_has_one_entry_with_its_launch_bound() {
    for (grid, bound) in [(GENERAL, ".maxntid 1024"), (FOUR, ".maxntid 256")] {
        let ptx = entry("out[x] = a[x];", grid);
        assert!(ptx.matches(".entry").count() == 1 && ptx.contains(bound), "{ptx}");
    }
}

#[test]
fn a_limit_on_registers_is_kept_where_the_group_fits_it() {
    let limited =
        |grid| variant(&kernel("out[x] = 1;"), "-cl-nv-maxrregcount=100", facts(grid, &[])).0;
    assert!(limited(SINGLE).contains(".maxnreg 100") && limited(GENERAL).contains(".maxnreg 64"));
}

#[test]
fn a_known_argument_changes_no_approximation() {
    for options in ["", "-cl-fast-relaxed-math"] {
        let source = kernel("out[x] = a[x] / n + sqrt((float)n) + 1.0f / n;");
        let instructions = |arguments| {
            let (ptx, _) = variant(&source, options, facts(SINGLE, arguments));
            let is_approximate = |word: &&str| word.contains(".approx") || word.contains(".full");
            let lines =
                ptx.lines().filter(|line| line.split_whitespace().any(|it| is_approximate(&it)));
            assert!(lines.clone().all(|line| !line.contains(", 0f")), "{ptx}");
            lines.count()
        };
        assert!(instructions(&[]) >= 2 && instructions(&[(2, 3)]) == instructions(&[]));
    }
}

#[test]
fn weights_that_follow_from_a_counter_are_folded() {
    let ptx = entry("for (int k = 1; k < 8; k++) out[x] += a[x + k] * (3.0f / k);", SINGLE);
    assert!(!ptx.contains("div."), "{ptx}");
}

#[test]
fn products_are_fused_across_statements_only_on_request() {
    let source = kernel("float product = a[x] * a[y]; out[x] = product + a[n];");
    let is_fused = |options| variant(&source, options, facts(SINGLE, &[])).0.contains("fma.rn");
    assert_eq!(["", "-cl-mad-enable", "-cl-fast-relaxed-math"].map(is_fused), [false, true, true]);
}

#[test]
fn a_loop_that_may_be_left_early_follows_its_pragma() {
    let body = "
        #pragma unroll
        for (int i = 0; i < 14; i++) if (atomic_cmpxchg((global int *)out, i, n) == i) return;";
    assert_eq!(entry(body, SINGLE).matches("atom.").count(), 14);
}

#[test]
fn a_sum_by_compare_and_swap_is_an_atomic_addition() {
    let is_fused = |step: &str| {
        let body = format!(
            "volatile global uint *at = (volatile global uint *)out + n;
            float term = a[x];
            uint seen = *at, old;
            do {{ old = seen; {step} }} while (seen != old);"
        );
        entry(&body, SINGLE).contains("global.add.f32")
    };
    assert!(is_fused("seen = atomic_cmpxchg(at, old, as_uint(as_float(old) + term));"));
    assert!(!is_fused("seen = atomic_cmpxchg(at, old, as_uint(as_float(old) * term));"));
    assert!(!is_fused("seen = atomic_cmpxchg(at + 1, old, as_uint(as_float(old) + term));"));
    assert!(!is_fused(
        "seen = atomic_cmpxchg(at, old, as_uint(as_float(old) + 1 / as_float(old)));"
    ));
    assert!(!is_fused("*at = 0; seen = atomic_cmpxchg(at, old, as_uint(as_float(old) + term));"));
}

#[test]
fn a_sum_by_relaxed_compare_exchange_is_an_atomic_addition() {
    let is_fused = |first: &str, order: &str| {
        let body = format!(
            "global atomic_float *at = (global atomic_float *)out + n;
            float term = a[x], old = {first};
            while (!atomic_compare_exchange_weak_explicit(
                at, &old, old + term, memory_order_{order}, memory_order_relaxed));"
        );
        entry(&body, SINGLE).contains("global.add.f32")
    };
    assert!(is_fused("atomic_load_explicit(at, memory_order_relaxed)", "relaxed"));
    assert!(is_fused("out[n]", "relaxed"));
    assert!(!is_fused("atomic_load_explicit(at + 1, memory_order_relaxed)", "relaxed"));
    assert!(!is_fused("atomic_load_explicit(at, memory_order_acquire)", "relaxed"));
    assert!(!is_fused("atomic_load_explicit(at, memory_order_relaxed)", "release"));
}

const FILTERS: &str = "
    constant sampler_t linear = CLK_FILTER_LINEAR, nearest = CLK_FILTER_NEAREST;
    kernel void run(image3d_t a, image2d_t b, image2d_array_t c, sampler_t given, global float4 *x) {
        *x = read_imagef(a, linear, *x) + read_imagef(b, nearest, x->xy) + read_imagef(c, given, *x);
    }";

#[test]
fn only_images_that_may_be_filtered_are_read_by_the_texture_units() {
    let arguments = describe(FILTERS, "").0.program.kernels.remove(0).arguments;
    let filters: Vec<_> = arguments.iter().take(3).map(|it| it.filter).collect();
    assert_eq!(filters, [Filter::Always, Filter::Never, Filter::ByArgument]);

    // `CL_RGBA` of `CL_FLOAT`, with and without texture objects.
    let (with, without) = (0xDEB5_0490, 0xDEB5_0410);
    let reads = |format, sampler| {
        let known = [(0, format), (1, without), (2, format), (3, sampler)];
        variant(FILTERS, "", facts(SINGLE, &known)).0.matches("tex.").count()
    };
    assert_eq!([reads(with, 0x20), reads(with, 0x10), reads(without, 0x20)], [2, 1, 0]);
}

#[test]
fn variants_reach_program_scope_variables_through_a_table() {
    let source = "
        global int count, *global last = &count;
        kernel void run(global int *x) { static global int calls; *x = atomic_inc(last) + calls++; }";
    let owner = String::from_utf8(describe(source, "-cl-std=CL2.0").0.code).unwrap();
    assemble(&owner, 90);
    let references =
        variant(source, "-cl-std=CL2.0", facts(SINGLE, &[])).1.program.variable_references;
    assert!(references.len() >= 2, "{references:?}");
    assert!(references.iter().all(|(_, symbol)| owner.contains(symbol.as_str())), "{owner}");
}

#[test]
fn large_local_variables_are_dynamic_shared_memory() {
    let body =
        "local float tile[30000]; tile[me] = 1; barrier(CLK_LOCAL_MEM_FENCE); *out = tile[n];";
    let (_, executable) = variant(&kernel(body), "", facts(FOUR, &[]));
    assert_eq!(executable.program.kernels[0].gpu.dynamic_variable_bytes, 120_064);
}

#[test]
fn a_build_leaves_only_inline_assembly_to_be_tried() {
    let trial = |body| describe(&kernel(body), "").0.trial;
    assert_eq!(trial("mem_fence(CLK_GLOBAL_MEM_FENCE);"), Trial::None);
    assert_eq!(trial("out[x] = __builtin_sinf(a[x]);"), Trial::Kernels);
    let Trial::Probe(probe) = trial(r#"asm("brev.b32 %0, %1;" : "=r"(n) : "r"(x)); out[n] = 1;"#)
    else {
        panic!("no probe");
    };
    assemble(&probe, 90);
    assert_eq!(probe.matches("brev.b32").count(), 2);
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

#[test]
fn a_sine_has_no_code_for_huge_angles_where_there_are_none() {
    let reduces_huge =
        |angle| entry(&format!("*out = sin({angle});"), GENERAL).contains("huge_angle_rest,");
    assert!(!reduces_huge("(uint)n * 0x1p-32f * 6.3f"));
    assert!(!reduces_huge("(short)n * 2.0f - 1000"));
    assert!(reduces_huge("n * 1e6f"));
    assert!(reduces_huge("a[0] * 0x1p-32f"));
}

#[test]
fn a_comparison_stays_if_rounding_or_overflow_can_decide_it() {
    let compares = |test| entry(&format!("if ({test}) *out = 1;"), GENERAL).contains(".f32 \t%p");
    assert!(!compares("(uint)n * 0x1p-32f * 3 < 3.1f"));
    assert!(compares("(uint)n * 0x1p-32f * 3 < 3"));
    assert!(compares("n * 1e30f * 3 + 1 < INFINITY"));
}

#[test]
fn a_swap_stays_if_it_doubles_the_value_or_orders_other_accesses() {
    let adds = |swap, term| {
        let body = format!(
            "float term = a[x];
            uint old;
            do old = *(volatile global uint *)out;
            while ({swap}((volatile global uint *)out, old, as_uint(as_float(old) + {term})) != old);"
        );
        entry(&body, GENERAL).contains(".add.f32")
    };
    assert!(adds("atomic_cmpxchg", "term"));
    assert!(!adds("atomic_cmpxchg", "as_float(old)"));
    assert!(!adds("__sync_val_compare_and_swap", "term"));
}

#[test]
fn a_light_loop_is_unrolled_many_times_and_a_large_one_not_at_all() {
    let copies = |steps| {
        let step = "v = rsqrt(v * v + a[i]) + v * 3;".repeat(steps);
        let body = format!("float v = x; for (int i = 0; i < 8192; i++) {{ {step} }} out[x] = v;");
        entry(&body, GENERAL).matches("rsqrt.approx").count() / steps
    };
    assert!(copies(6) >= 16);
    assert_eq!(copies(70), 1);
}

#[test]
fn atomics_have_the_scope_of_the_device() {
    let source = "kernel void run(global atomic_int *x) {
        int expected = atomic_load(x + 1);
        atomic_store(x + 2, atomic_compare_exchange_strong(x, &expected, 1));
    }";
    let ptx = super::ptx::assembled(source, "-cl-std=CL2.0", 90);
    assert!(ptx.contains("atom.relaxed.gpu.global.cas") && !ptx.contains(".sys"), "{ptx}");
}
