//! `sluice trace`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use sluice_record::Mode;
use sluice_trace::{Process, Scene};

use crate::failure::Failure;
use crate::{layered, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the timeline goes: JSON for Perfetto, or a page if the name ends in .html
    #[arg(short, long, value_name = "FILE", default_value = "sluice-trace.json")]
    output: PathBuf,

    #[command(flatten)]
    program: layered::Program,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let Arguments { output: path, program } = arguments;
    output::require_writable(path)?;
    let run = program.run(Mode::Trace)?;
    if let Some(why) = run.why_unobserved() {
        say(&format!("sluice: there is no timeline: {why}\n"));
        return Ok(run.exit());
    }

    let processes = Process::read_all(&run.journals)
        .map_err(|cause| Failure::new(format!("cannot read what was recorded: {cause}")))?;
    let summary = sluice_trace::summary(&processes);
    say(&format!("\nsluice: {summary}"));

    let scene = Scene::of(processes);
    let extension = path.extension().unwrap_or_default();
    let is_page = ["html", "htm"].iter().any(|page| extension.eq_ignore_ascii_case(page));
    let written = File::create(path).map(BufWriter::new).and_then(|file| match is_page {
        true => sluice_trace::write_page(&scene, &program.command_line(), &summary, file),
        false => sluice_trace::write_json(&scene, file),
    });
    written.map_err(|cause| output::cannot_write(path, &cause))?;
    let viewer = if is_page { "a browser" } else { "https://ui.perfetto.dev" };
    say(&format!("\nsluice: open `{}` in {viewer}\n", path.display()));
    Ok(run.exit())
}

/// Standard output is the program's. A closed standard error must not cost the timeline.
fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
