//! `sluice trace`: runs a program under the loader layer, which records its OpenCL calls in a
//! *journal* for each process. Then it prints a summary, and writes a timeline.
//!
//! A `Scene` is the timeline in memory. In an MPI job each rank writes its own.

use std::process::ExitCode;

use sluice_record::Mode;
use sluice_timeline::{Process, Rank, Scene};

use crate::failure::Failure;
use crate::terminal::say;
use crate::{layered, output, timeline};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    destination: timeline::Destination,

    #[command(flatten)]
    program: layered::Program,
}

pub fn run(Arguments { destination, program }: &Arguments) -> Result<ExitCode, Failure> {
    let path = output::own_file(&destination.output)?;
    let run = program.run(Mode::Trace)?;
    if let Some(why) = run.why_unobserved() {
        say(&format!("sluice: there is no timeline: {why}\n"));
        return Ok(run.exit());
    }

    let processes = Process::read_all(&run.journals)
        .map_err(|cause| Failure::new(format!("cannot read what was recorded: {cause}")))?;
    let rank = sluice_mpi::Rank::current();
    let part = rank.map(|rank| Rank::here(rank.index, rank.count));
    let scene = Scene::of(processes, program.command_line(), part);
    say(&format!("\nsluice: {}\n", scene.summary()));
    if let Some(why) = run.why_partial() {
        say(&format!("sluice: the timeline stops short: {why}\n"));
    }
    say(&timeline::write(&scene, &path)?);
    if rank.is_some_and(|rank| rank.index == 0) {
        say("sluice: `sluice merge FILE...` joins the ranks' timelines into one\n");
    }
    Ok(run.exit())
}
