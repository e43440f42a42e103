//! Tests the example ray tracer, against itself with a loop in place of its child kernels.
//!
//! `Examples` is a temporary copy of `examples/`. Its `check` runs a program under `sluice check`,
//! which must find no mistake in the program's use of OpenCL. `count_children` gives the output,
//! and how many *children*, or kernels enqueued by kernels, the driver counted.

use std::fs;

use crate::{Examples, differing_pixels, expect_status, number_after};

/// Replaces the example's kernel. Rays are followed while `GO_ON` holds.
const LOOP: &str = "
    #undef render
    kernel void render(global const Sphere *spheres, int count, global float4 *pixels, int2 size,
                       float2 jitter, global int *refused) {
        Ray ray = camera_ray(size, jitter);
        global float4 *pixel = pixels + get_global_id(1) * size.x + get_global_id(0);
        while (bounce((Scene){spheres, count}, &ray, pixel) && GO_ON) {}
    }";

#[test]
fn children_draw_the_reflections_that_a_loop_does() {
    let examples = Examples::with("raytracer");
    let program = ["./raytracer", "96"];
    let picture = || examples.take_picture("raytracer.png");
    let (out, children) = examples.count_children(&program);
    let nested = picture();
    assert_eq!(out, format!("wrote raytracer.png: {children} reflections\n"));
    examples.check(&program);
    let checked = picture();

    let path = examples.path("raytracer.cl");
    let source = fs::read_to_string(&path).unwrap();
    let run_loop = |go_on: bool| {
        let header = format!("#define GO_ON {go_on}\n#define render unused\n");
        fs::write(&path, [&header, &source, LOOP].concat()).unwrap();
        (number_after::<usize>("png: ", &examples.run(&program)), picture())
    };
    // Kernels may round differently, and a ray that grazes a sphere then goes another way.
    let (reflections, looped) = run_loop(true);
    assert!(reflections.abs_diff(children) <= children / 500, "{reflections} and {children}");
    for picture in [&nested, &checked] {
        let wrong = differing_pixels(picture, &looped, 2);
        assert!(wrong <= 20, "{wrong} pixels differ");
    }
    let (_, matt) = run_loop(false);
    assert!(differing_pixels(&nested, &matt, 2) > 96 * 48 / 2, "reflections should show");

    fs::write(&path, "kernel void render() { rayz; }").unwrap();
    let errors = expect_status(1, examples.sluice(&["run"]).args(program)).errors;
    assert!(errors.contains("undeclared identifier 'rayz'"), "{errors}");
}
