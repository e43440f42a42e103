//! Tests the example that draws a wavy sphere, against a cloud of points from the same surface.
//!
//! `Examples` is a temporary copy of `examples/`. Its `check` runs a program under `sluice check`,
//! which must find no mistake in the program's use of OpenCL. `count_children` gives the output,
//! and how many *children*, or kernels enqueued by kernels, the driver counted.

use std::f64::consts::PI;

use image::Rgba;

use crate::{Examples, python};

const WIDTH: usize = 100;

/// For each pixel, the depth, and the height of the wave from -1 to 1, of each of a million points
/// that land in it.
fn scatter_points() -> Vec<Vec<(f64, f64)>> {
    let mut pixels = vec![Vec::new(); WIDTH * WIDTH];
    for (column, row) in (0..1400).flat_map(|column| (0..700).map(move |row| (column, row))) {
        let [longitude, angle] = [column, row].map(|step| PI * f64::from(step) / 700.0);
        let wave = angle.sin() * (14.0 * longitude + 2.5 * (7.0 * angle).sin()).sin();
        let (x, y, z) =
            (angle.sin() * longitude.cos(), -angle.cos(), angle.sin() * longitude.sin());
        let (y, z) = (0.8 * y + 0.6 * z, 0.8 * z - 0.6 * y);
        let (x, y) = (0.96 * x - 0.28 * y, 0.96 * y + 0.28 * x);
        let [x, y] = [x, y].map(|it| (it * (0.9 + 0.055 * wave) + 1.0) / 2.0 * WIDTH as f64);
        pixels[y as usize * WIDTH + x as usize].push((z, wave));
    }
    pixels
}

#[test]
fn a_child_for_each_vertex_draws_the_near_side_with_no_gaps() {
    let examples = Examples::copy();
    let program = [&python(), "sphere.py", &WIDTH.to_string()];
    let points = scatter_points();
    let is_surrounded = |at: usize| {
        [at - WIDTH, at, at + WIDTH].iter().all(|row| !points[row - 1..=row + 1].contains(&vec![]))
    };

    let verify = || {
        let picture = examples.take_picture("sphere.png");
        assert_eq!(picture.pixels().len(), points.len());
        let (mut crests, mut troughs) = (0, 0);
        for (at, &Rgba([red, green, blue, alpha])) in picture.pixels().enumerate() {
            if points[at].is_empty() {
                assert_eq!(alpha, 0, "pixel {at} is outside");
            } else if is_surrounded(at) {
                assert_eq!(alpha, 255, "pixel {at} is inside");
            }
            // Away from the rim and its highlight, crests are gold and troughs are blue.
            let near: Vec<_> = points[at].iter().filter(|(depth, _)| *depth > 0.0).collect();
            if near.is_empty() || near.iter().any(|(depth, _)| *depth < 0.6) {
                continue;
            }
            if near.iter().all(|(_, wave)| *wave > 0.7) {
                assert!(red >= green && green > blue, "pixel {at} is on a crest");
                crests += 1;
            } else if near.iter().all(|(_, wave)| *wave < -0.7) {
                assert!(blue > red, "pixel {at} is in a trough");
                troughs += 1;
            }
        }
        assert!(crests > 200 && troughs > 200, "{crests} and {troughs}");
    };
    assert_eq!(examples.count_children(&program).1, 57_344);
    verify();
    examples.check(&program);
    verify();
}
