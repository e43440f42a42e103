//! `sluice trace`: runs a program under the loader layer, which records its OpenCL calls in a
//! *journal* for each process. Then it prints a summary, and writes a timeline.
//!
//! A `Scene` is the timeline in memory. In an MPI job each rank writes its own.

mod remarks;
mod sources;

use std::path::PathBuf;
use std::process::ExitCode;

use sluice_record::Mode;
use sluice_text::counted;
use sluice_timeline::{Kernel, Process, Rank, Scene};

use crate::failure::Failure;
use crate::terminal::say;
use crate::{compiler, layered, output, timeline};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: timeline::Destination,

    /// Save each program's source and options in this folder, for `sluice build`
    #[arg(long, value_name = "FOLDER")]
    save_sources: Option<PathBuf>,

    #[command(flatten)]
    program: layered::Program,
}

pub fn run(
    Arguments { destination, save_sources, program }: &Arguments,
) -> Result<ExitCode, Failure> {
    let path = output::own_file(&destination.output)?;
    save_sources.as_deref().map_or(Ok(()), sources::prepare)?;
    let builder = compiler::builder()?;
    let run = program.run(Mode::Trace, save_sources.is_some())?;
    if let Some(why) = run.why_unobserved() {
        say(&format!("sluice: there is no timeline: {why}\n"));
        return Ok(run.exit());
    }

    let processes = Process::read_all(&run.journals)
        .map_err(|cause| Failure::new(format!("cannot read what was recorded: {cause}")))?;
    let mut kernels = Kernel::all_in(&processes);
    let saved = save_sources.as_ref().map(|it| (it, sources::save(it, &processes, &mut kernels)));
    remarks::add(&builder, &mut kernels);
    let rank = sluice_mpi::Rank::current();
    let part = rank.map(|rank| Rank::here(rank.index, rank.count));
    let scene = Scene::of(processes, kernels, program.command_line(), part);
    say(&format!("\nsluice: {}\n", scene.summary()));
    if let Some(why) = run.why_partial() {
        say(&format!("sluice: the timeline stops short: {why}\n"));
    }
    say(&timeline::write(&scene, &path)?);
    if rank.is_some_and(|rank| rank.index == 0) {
        say("sluice: `sluice merge FILE...` joins the ranks' timelines into one\n");
    }
    // A failure to save has not cost the timeline.
    if let Some((folder, count)) = saved {
        let programs = counted(count? as u64, "program", "programs");
        say(&format!("sluice: saved {programs} in `{}`, for `sluice build`\n", folder.display()));
    }
    Ok(run.exit())
}
