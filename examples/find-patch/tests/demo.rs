//! Tests `find-patch`, the example that finds a small image (the patch) in a picture and frames it
//! in red. It runs under `sluice run`, so `sluice` must have been built beside it.

use std::path::{Path, PathBuf};
use std::process::Command;

use image::{DynamicImage, Rgb, RgbImage, Rgba};
use tempfile::TempDir;

struct Demo(TempDir);

impl Demo {
    fn new() -> Self {
        Self(TempDir::with_prefix("my pictures").unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, files: &[&str]) -> Result<String, String> {
        self.under("run", files)
    }

    /// What it prints on success under that command of `sluice`, or its error.
    fn under(&self, command: &str, files: &[&str]) -> Result<String, String> {
        let example = Path::new(env!("CARGO_BIN_EXE_find-patch"));
        let output = Command::new(example.with_file_name("sluice"))
            .arg(command)
            .args([example, &self.path("out.png")])
            .args(files.iter().map(|name| self.path(name)))
            .env("SLUICE_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .output()
            .expect("`cargo build` makes `sluice`");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    fn search(&self, picture: &DynamicImage, patch: &DynamicImage, format: &str) -> String {
        let names = [format!("picture.{format}"), format!("patch.{format}")];
        picture.save(self.path(&names[0])).unwrap();
        patch.save(self.path(&names[1])).unwrap();
        self.run(&[&names[0], &names[1]]).unwrap()
    }
}

fn noise(width: u32, height: u32, mut state: u32) -> DynamicImage {
    let pixels = RgbImage::from_fn(width, height, |_, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let [red, green, blue, _] = state.to_be_bytes();
        Rgb([red, green, blue])
    });
    pixels.into()
}

fn assert_exact(report: &str, x: u32, y: u32) {
    assert!(report.contains(&format!("x={x}, y={y}, where colours differ by 0.0 ")), "{report}");
}

#[test]
fn it_marks_the_patch_in_its_own_picture() {
    let demo = Demo::new();
    let report = demo.run(&[]).unwrap();
    assert!(report.contains("x=613, y=217,") && !report.contains("poor"), "{report}");
    let marked = image::open(demo.path("out.png")).unwrap().into_rgb8();
    let is_red = |x, y| marked[(x, y)] == Rgb([255, 0, 0]);
    assert!(is_red(612, 216) && is_red(613 + 72, 217 + 56) && !is_red(613, 217) && !is_red(0, 0));
}

#[test]
fn check_finds_no_mistake_in_it() {
    let report = Demo::new().under("check", &[]).unwrap();
    assert!(report.contains("x=613, y=217,"), "{report}");
}

#[test]
fn it_reads_grey_alpha_and_deep_colour() {
    let colour = noise(101, 67, 1);
    for (picture, format) in [
        (colour.clone(), "bmp"),
        (colour.to_luma8().into(), "bmp"),
        (colour.to_luma8().into(), "png"),
        (colour.to_luma_alpha16().into(), "png"),
        (colour.to_rgba16().into(), "png"),
    ] {
        assert_exact(
            &Demo::new().search(&picture, &picture.crop_imm(40, 33, 9, 7), format),
            40,
            33,
        );
    }
}

#[test]
fn it_finds_patches_at_the_edges_and_of_any_size() {
    let picture = noise(70, 41, 2);
    for (x, y, width, height) in [(0, 0, 70, 41), (69, 40, 1, 1), (0, 32, 70, 2), (37, 0, 33, 41)] {
        let patch = picture.crop_imm(x, y, width, height);
        assert_exact(&Demo::new().search(&picture, &patch, "png"), x, y);
    }
}

#[test]
fn transparent_pixels_match_anything() {
    let picture = noise(50, 50, 3);
    let mut patch = picture.crop_imm(11, 22, 8, 8).into_rgba8();
    patch.pixels_mut().skip(5).for_each(|pixel| *pixel = Rgba([0; 4]));
    assert_exact(&Demo::new().search(&picture, &patch.into(), "png"), 11, 22);
}

#[test]
fn with_no_good_match_it_still_agrees_with_a_plain_search() {
    let (picture, patch) = (noise(90, 60, 4), noise(17, 12, 5));
    let difference = |&(x, y): &(u32, u32)| -> u32 {
        let under = picture.crop_imm(x, y, 17, 12);
        under.as_bytes().iter().zip(patch.as_bytes()).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
    };
    let places = (0..=60 - 12).flat_map(|y| (0..=90 - 17).map(move |x| (x, y)));
    let (x, y) = places.min_by_key(difference).unwrap();
    let report = Demo::new().search(&picture, &patch, "png");
    assert!(report.contains(&format!("x={x}, y={y},")) && report.contains("poor"), "{report}");
}

#[test]
fn bad_files_get_clear_errors() {
    let demo = Demo::new();
    noise(8, 4, 6).save(demo.path("wide.png")).unwrap();
    noise(4, 8, 7).save(demo.path("tall.png")).unwrap();
    DynamicImage::new_rgba8(2, 2).save(demo.path("clear.png")).unwrap();
    std::fs::write(demo.path("text.png"), "no picture").unwrap();
    for (patch, message) in [
        ("tall.png", "the patch (4x8) is larger than the picture (8x4)"),
        ("clear.png", "the patch is wholly transparent"),
        ("absent.png", "absent.png` as a PNG or BMP picture: No such file"),
        ("text.png", "text.png` as a PNG or BMP picture"),
    ] {
        let error = demo.run(&["wide.png", patch]).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert!(!demo.path("out.png").exists());
}
