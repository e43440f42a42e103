//! Tests of which variants a kernel gets, and that each runs only the launches that it was made
//! for.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Local, Range, setting, test};
use tempfile::TempDir;

use super::{cached, variants_compiled, variants_loaded, with_empty_cache};
use crate::images::{image, plane};

/// The most that one kernel may have, as `docs/limits.md` states.
const MOST_VARIANTS: usize = 11;

test!(launches_in_10000_ways.subprocess());
fn launches_in_10000_ways(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *sum, uint step, local uint *spare) {
            spare[get_local_linear_id()] = step;
            atomic_add(sum, spare[get_local_linear_id()] + get_global_offset(0));
        }",
    );
    let (sum, mut expected) = (cl.zeroed::<u32>(1), 0u32);
    for step in 0..10_000 {
        let group = [1 + step % 97, 1 + step % 5];
        let global = [group[0] * (1 + step % 7) + step % 2, group[1] * (1 + step % 11)];
        let range = if step % 13 == 0 { global.into() } else { Range::grouped(global, group) };
        kernel.args(&[&sum, &(step as u32), &Local(4 * (4096 + step))]);
        cl.queue.launch(&kernel, range.offset([step % 3, 0]), &[]);
        expected = expected.wrapping_add((global[0] * global[1] * (step + step % 3)) as u32);
    }
    assert_eq!(cl.read(&sum), [expected]);
    assert!((2..=MOST_VARIANTS).contains(&variants_compiled()), "{}", variants_compiled());
    assert!(cached("", "build") <= 1 + MOST_VARIANTS);
}

test!(ever_changing_launches_take_few_compilations.only(Devices::Cpu));
fn ever_changing_launches_take_few_compilations(cl: &Cl) {
    let log = with_empty_cache(cl, launches_in_10000_ways, &[(setting::LOG, "info")]);
    let compilations = log.lines().filter(|line| line.contains("compiling")).count();
    assert!((3..=1 + MOST_VARIANTS).contains(&compilations), "{log}");
}

test!(runs_until_it_is_hot.subprocess());
fn runs_until_it_is_hot(cl: &Cl) {
    const ITEMS: usize = 1 << 14;
    let source = "kernel void run(global float *out, int terms, int divisor) {
        float x = (float)get_global_id(0) / divisor, sum = 0;
        for (int term = 1; term <= terms; term++)
            sum += x * native_exp(-1.0f / term) / sqrt((float)(term + divisor));
        out[get_global_id(0)] = sum;
    }";
    let (kernel, out) =
        (cl.program(source, "-cl-fast-relaxed-math").kernel("run"), cl.zeroed(ITEMS));
    let bits = |terms: i32, divisor: i32| -> Vec<u32> {
        cl.run(kernel.args(&[&out, &terms, &divisor]), ITEMS);
        cl.read(&out)
    };
    let (others, usual) = ([bits(12, 3), bits(5, 7)], bits(12, 7));
    assert!(others.iter().all(|other| *other != usual) && variants_compiled() == 1);

    while variants_loaded() < 2 {
        assert!(bits(12, 7) == usual);
    }
    for _ in 0..100 {
        assert!(bits(12, 7) == usual && [bits(12, 3), bits(5, 7)] == others);
    }
}

test!(a_hot_variant_takes_over_only_the_launches_with_its_arguments.only(Devices::Cpu));
fn a_hot_variant_takes_over_only_the_launches_with_its_arguments(cl: &Cl) {
    with_empty_cache(cl, runs_until_it_is_hot, &[]);
}

test!(divides_until_there_are_two_variants.subprocess());
fn divides_until_there_are_two_variants(cl: &Cl) {
    let kernel =
        cl.kernel("kernel void run(global int *out, int by) { out[get_global_id(0)] = 42 / by; }");
    let out = cl.zeroed::<i32>(1 << 20);
    loop {
        cl.run(kernel.args(&[&out, &6]), 1 << 20);
        if variants_compiled() == 2 {
            return assert_eq!(cl.read(&out)[9], 7);
        }
    }
}

test!(a_later_run_starts_with_the_hot_variant.only(Devices::Cpu));
fn a_later_run_starts_with_the_hot_variant(cl: &Cl) {
    let home = TempDir::new().unwrap();
    let cache = home.path().join("cache");
    let settings = [(setting::CACHE_DIR, cache.to_str().unwrap()), (setting::LOG, "info")];
    let run = || cl.subprocess(divides_until_there_are_two_variants, &settings).stderr;
    let [_, log] = [run(), run()].map(|log| String::from_utf8(log).unwrap());
    let found = Vec::from_iter(log.lines().filter(|line| line.contains("found `run`")));
    assert!(found.len() == 1 && found[0].contains("known arguments 1"), "{log}");
}

test!(each_image_is_read_in_its_own_format.only(Devices::Cpu));
fn each_image_is_read_in_its_own_format(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *out, image2d_t picture) {
            uint4 pixel = read_imageui(picture, (int2)(1, 0));
            *out = pixel.x + pixel.y;
        }",
    );
    let (out, bytes) = (cl.zeroed::<u32>(1), Vec::from_iter(0..32u8));
    // There are more formats than a kernel has variants, and each comes round again.
    for _ in 0..2 {
        for (order, channels) in [(CL_R, 1), (CL_RG, 2), (CL_RGBA, 4)] {
            for (ty, size) in
                [(CL_UNSIGNED_INT8, 1), (CL_UNSIGNED_INT16, 2), (CL_UNSIGNED_INT32, 4)]
            {
                let picture = image(cl, [order, ty], plane(2, 1), &bytes);
                cl.run(kernel.args(&[&out, &picture]), 1);
                let number =
                    |it: &[u8]| it.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
                let second_pixel = bytes.chunks(size).skip(channels).take(channels.min(2));
                assert_eq!(cl.read(&out), [second_pixel.map(number).sum()], "{order:x} {ty:x}");
            }
        }
    }
}

test!(launches_few_narrow_groups_and_then_many.subprocess());
fn launches_few_narrow_groups_and_then_many(cl: &Cl) {
    let kernel = cl.kernel("kernel void run(global int *out) { out[get_group_id(0)] += 1; }");
    let out = cl.zeroed::<i32>(4096);
    for groups in [2, 4096, 16] {
        cl.run(kernel.args(&[&out]), Range::grouped([groups], [1]));
    }
    assert_eq!((cl.read(&out).iter().sum::<i32>(), variants_compiled()), (2 + 4096 + 16, 2));
}

test!(a_large_launch_of_narrow_groups_gets_its_own_vector_code.only(Devices::Cpu));
fn a_large_launch_of_narrow_groups_gets_its_own_vector_code(cl: &Cl) {
    let log =
        with_empty_cache(cl, launches_few_narrow_groups_and_then_many, &[(setting::LOG, "debug")]);
    assert!(log.contains("over [4096] in groups of [1]: vectors"), "{log}");
}
