//! The option that names the file which `sluice trace` and `sluice merge` write, and the writing of
//! a timeline (a [`Scene`]) to it.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use sluice_timeline::Scene;

use crate::failure::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Destination {
    /// Where the timeline goes: JSON for Perfetto, or a page if the name ends in .html
    #[arg(short, long, value_name = "FILE", default_value = "sluice-trace.json")]
    pub output: PathBuf,
}

/// Writes it in the format that its name asks for. Returns a line that says how to open it.
pub fn write(scene: &Scene, path: &Path) -> Result<String, Failure> {
    let extension = path.extension().unwrap_or_default();
    let is_page = ["html", "htm"].iter().any(|page| extension.eq_ignore_ascii_case(page));
    let written = File::create(path).map(BufWriter::new).and_then(|file| match is_page {
        true => sluice_timeline::write_page(scene, file),
        false => sluice_timeline::write_json(scene, file),
    });
    written.map_err(|cause| output::cannot_write(path, &cause))?;
    let viewer = if is_page { "a browser" } else { "https://ui.perfetto.dev" };
    Ok(format!("sluice: open `{}` in {viewer}\n", path.display()))
}
