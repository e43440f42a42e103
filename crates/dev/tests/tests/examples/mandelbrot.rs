//! Tests the example that draws the Mandelbrot set by recursive subdivision, against a picture in
//! which the host computes every pixel.
//!
//! `Examples` is a temporary copy of `examples/`. Its `check` runs a program under `sluice check`,
//! which must find no mistake in the program's use of OpenCL. `count_children` gives the output,
//! and how many *children*, or kernels enqueued by kernels, the driver counted.

use image::{Rgba, RgbaImage};

use crate::{Examples, differing_pixels, number_after};

/// Neither is a multiple of any square's side.
const WIDTH: u32 = 202;
const HEIGHT: u32 = 126;
/// The colour with which the example outlines the squares that it fills.
const GRID: Rgba<u8> = Rgba([26, 40, 72, 255]);

/// The smooth escape time, or none inside the set.
fn escape_time(x: f32, y: f32) -> Option<f32> {
    let pixel = 1.0 / WIDTH as f32;
    let (real, imaginary) = (-0.625 + x * pixel, -1.14 + y * pixel);
    let (mut a, mut b, mut steps) = (0.0f32, 0.0f32, 0);
    while steps < 600 && a * a + b * b < 256.0 {
        (a, b, steps) = (a * a - b * b + real, 2.0 * a * b + imaginary, steps + 1);
    }
    (steps < 600).then(|| (steps + 4) as f32 - (a * a + b * b).log2().log2())
}

fn plain_pixel(x: u32, y: u32) -> Rgba<u8> {
    let offsets = [-0.3125, 0.0, 0.3125];
    let samples = offsets.map(|v| offsets.map(|u| escape_time(x as f32 + u, y as f32 + v)));
    let [red, green, blue] = [2.9, 3.5, 4.2].map(|phase| {
        let times = samples.iter().flatten().flatten();
        let sum: f32 =
            times.map(|time| 127.5 + 127.5 * (2.6 * (time + 7.0).ln() + phase).cos()).sum();
        (sum / 9.0).round() as u8
    });
    Rgba([red, green, blue, 255])
}

/// How many children a square should have at all depths, and how many pixels they should fill.
fn subdivide(left: u32, top: u32, side: u32) -> (usize, u32) {
    if left >= WIDTH || top >= HEIGHT {
        return (0, 0);
    }
    let (right, bottom) = ((left + side).min(WIDTH) - 1, (top + side).min(HEIGHT) - 1);
    let border = (left..=right).flat_map(|x| [(x, top), (x, bottom)]);
    let border = border.chain((top..=bottom).flat_map(|y| [(left, y), (right, y)]));
    let inside: Vec<_> = border.map(|(x, y)| escape_time(x as f32, y as f32).is_none()).collect();
    if !inside.contains(&false) {
        return (1, (right - left + 1) * (bottom - top + 1));
    }
    if !inside.contains(&true) || side == 8 {
        return (1, 0);
    }
    let half = side / 2;
    let quarters = [(0, 0), (half, 0), (0, half), (half, half)];
    sum((1, 0), quarters.map(|(x, y)| subdivide(left + x, top + y, half)))
}

fn sum(start: (usize, u32), rest: impl IntoIterator<Item = (usize, u32)>) -> (usize, u32) {
    rest.into_iter().fold(start, |a, b| (a.0 + b.0, a.1 + b.1))
}

#[test]
fn it_matches_a_plain_one_with_the_expected_children() {
    let examples = Examples::with("mandelbrot");
    let program = ["./mandelbrot", &WIDTH.to_string()];
    let plain = RgbaImage::from_fn(WIDTH, HEIGHT, plain_pixel);
    let (children, filled) = sum((0, 0), [0, 128].map(|left| subdivide(left, 0, 128)));
    assert!(children > 100 && filled > 1000, "the view should need adapting to");

    let verify = |out: String| {
        assert_eq!(number_after::<usize>("png: ", &out), children);
        assert_eq!(number_after::<u32>("and ", &out), filled);
        let mut picture = examples.take_picture("mandelbrot.png");
        for (pixel, plain) in picture.pixels_mut().zip(plain.pixels()) {
            if *pixel == GRID && plain.0 == [0, 0, 0, 255] {
                *pixel = *plain;
            }
        }
        // A thin strand of points outside the set can cross a square's border between two samples,
        // and the square is then filled wrongly.
        let wrong = differing_pixels(&picture, &plain, 1);
        assert!(wrong <= 10, "{wrong} pixels differ");
    };
    let (out, counted) = examples.count_children(&program);
    assert_eq!(counted, children);
    verify(out);
    verify(examples.check(&program));
}
