//! Finds a patch in a picture with nested kernels, and writes the picture with the match marked.
//!
//! This is an ordinary OpenCL program: `sluice run -- find-patch OUTPUT.png [PICTURE PATCH]`.

mod pictures;
mod search;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use image::{ImageFormat, RgbaImage};

/// Beyond this mean difference, the patch is hardly a copy of a part of the picture.
const POOR_MATCH: f64 = 20.0;

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match run(&paths) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("find-patch: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(paths: &[PathBuf]) -> Result<()> {
    let (output, (picture, patch)) = match paths {
        [output] => (output, pictures::draw_sample()),
        [output, picture, patch] => (output, (pictures::read(picture)?, pictures::read(patch)?)),
        _ => bail!("usage: find-patch OUTPUT.png [PICTURE PATCH]"),
    };
    let size = |image: &RgbaImage| format!("{}x{}", image.width(), image.height());
    let (picture_size, patch_size) = (size(&picture), size(&patch));
    ensure!(
        patch.width() <= picture.width() && patch.height() <= picture.height(),
        "the patch ({patch_size}) is larger than the picture ({picture_size}); name the picture first"
    );
    ensure!(patch.pixels().any(|pixel| pixel[3] != 0), "the patch is wholly transparent");

    let found = search::search(&picture, &patch)?;
    let search::Match { x, y, difference, device, children, time } = &found;
    println!("searched a {picture_size} picture for a {patch_size} patch on {device}");
    println!("one launch and its {children} child kernels took {time:.1?}");
    println!(
        "best match at x={x}, y={y}, where colours differ by {difference:.1} of 255 on average"
    );
    if *difference > POOR_MATCH {
        println!("that is a poor match, so the patch is probably not in the picture");
    }

    pictures::mark(picture, &patch, &found)
        .save_with_format(output, ImageFormat::Png)
        .with_context(|| format!("cannot write `{}`", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}
