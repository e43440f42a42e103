//! Reads the pictures to search, draws a sample, and marks the match that was found.

use std::path::Path;

use anyhow::{Context, Result};
use image::{DynamicImage, GenericImageView, ImageReader, Rgb, RgbImage, Rgba, RgbaImage};

use crate::search::Match;

/// Reads a PNG or BMP file, whatever its name, as it would look on white. Alpha is kept.
pub fn read(path: &Path) -> Result<RgbaImage> {
    let decode = || anyhow::Ok(ImageReader::open(path)?.with_guessed_format()?.decode()?);
    let mut image = decode()
        .with_context(|| format!("cannot read `{}` as a PNG or BMP picture", path.display()))?
        .into_rgba8();
    for Rgba([colours @ .., alpha]) in image.pixels_mut() {
        for colour in colours {
            *colour = 255 - (u32::from(255 - *colour) * u32::from(*alpha) / 255) as u8;
        }
    }
    Ok(image)
}

/// A picture of many similar balls, and a noisy copy of a part of it.
pub fn draw_sample() -> (RgbaImage, RgbaImage) {
    let mut state = 1u32;
    let mut random = |below: u32| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) % below
    };

    let (width, height) = (960, 640);
    let mut picture = RgbaImage::from_pixel(width, height, Rgba([20, 24, 40, 255]));
    for _ in 0..900 {
        let colour = [[42, 157, 143], [233, 196, 106], [244, 162, 97], [90, 140, 220]];
        let [red, green, blue] = colour[random(4) as usize].map(|part: u8| f32::from(part));
        let (left, top, side) = (random(width), random(height), 14 + random(36));
        for (x, y) in (0..side).flat_map(|y| (0..side).map(move |x| (x, y))) {
            let [u, v] = [x, y].map(|along| (2 * along + 1) as f32 / side as f32 - 1.0);
            if let Some(pixel) = picture.get_pixel_mut_checked(left + x, top + y)
                && u.hypot(v) < 1.0
            {
                let light = 1.1 - 0.5 * (u + 0.4).hypot(v + 0.4);
                let [red, green, blue] = [red, green, blue].map(|part| (part * light) as u8);
                *pixel = Rgba([red, green, blue, 255]);
            }
        }
    }

    let mut patch = picture.view(613, 217, 72, 56).to_image();
    for colour in patch.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
        *colour = colour.saturating_add_signed(random(17) as i8 - 8);
    }
    (picture, patch)
}

/// The picture with a red frame around the match, and dimmed outside that.
pub fn mark(picture: RgbaImage, patch: &RgbaImage, found: &Match) -> RgbImage {
    let mut marked = DynamicImage::from(picture).into_rgb8();
    let frame = (marked.width().max(marked.height()) / 300).max(1);
    let outside = |at: u32, start: u32, length: u32| {
        start.saturating_sub(at).max(at.saturating_sub(start + length - 1))
    };
    for (x, y, pixel) in marked.enumerate_pixels_mut() {
        match outside(x, found.x, patch.width()).max(outside(y, found.y, patch.height())) {
            0 => {}
            distance if distance <= frame => *pixel = Rgb([255, 0, 0]),
            _ => pixel.0 = pixel.0.map(|colour| colour / 3 * 2),
        }
    }
    marked
}
