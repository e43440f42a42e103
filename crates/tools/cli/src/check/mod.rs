//! `sluice check`: runs a program under the loader layer, which records its mistakes in a *journal*
//! for each process, and then reports them.
//!
//! A *finding* is a mistake that is reported. A *gap* is a reason why a mistake may have been
//! missed, and a run with one is never called clean. A *remark* is any other line of the summary.

mod gather;
mod json;
mod lines;
mod render;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use sluice_record::Mode;
use sluice_record::check::Kind;

use crate::failure::Failure;
use crate::{layered, output, terminal};
use gather::Outcome;

/// The exit status if there are findings.
const FOUND: u8 = 66;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Write the findings to this file too, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Say nothing of this kind of mistake
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::name)))]
    allow: Vec<String>,

    #[command(flatten)]
    program: layered::Program,
}

pub fn run(Arguments { json, allow, program }: &Arguments) -> Result<ExitCode, Failure> {
    let json = json.as_deref().map(output::own_file).transpose()?;
    let run = program.run(Mode::Check, true)?;
    let mut outcome = Outcome::of(&run.journals)
        .map_err(|cause| Failure::new(format!("cannot read what was recorded: {cause}")))?;

    let is_allowed = |kind: Kind| allow.iter().any(|name| name == kind.name());
    if is_allowed(Kind::Deadlock) && outcome.findings.iter().any(|it| it.kind == Kind::Deadlock) {
        outcome.add_gap("a process was ended, since it could never have gone on".into());
    }
    if let Some(why) = run.why_unobserved() {
        outcome.add_gap(format!("nothing was checked: {why}"));
    } else if !run.is_on_own_cpu {
        outcome.add_remark(
            "only the host was checked; the checks inside kernels need Sluice's CPU device".into(),
        );
    }
    if let Some(why) = run.why_partial().or_else(|| why_unfinished(&outcome)) {
        outcome.add_gap(format!("the check stops short: {why}"));
    }
    outcome.findings.retain(|finding| !is_allowed(finding.kind));

    let has_colour =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    terminal::say(&render::outcome(&outcome, has_colour));
    if let Some(path) = &json {
        std::fs::write(path, json::outcome(&outcome))
            .map_err(|cause| output::cannot_write(path, &cause))?;
    }
    Ok(if outcome.findings.is_empty() { run.exit() } else { run.fail(FOUND) })
}

/// Why the check of some process stops short, unless a deadlock's report says so.
fn why_unfinished(outcome: &Outcome) -> Option<String> {
    let has_deadlock = outcome.findings.iter().any(|finding| finding.kind == Kind::Deadlock);
    let who = match outcome.unfinished[..] {
        [] => return None,
        [_] if has_deadlock => return None,
        [process] => format!("process {process}"),
        [process, ..] => {
            format!("each of {} processes, such as {process},", outcome.unfinished.len())
        }
    };
    Some(format!("{who} crashed, was killed, called `exec` or `_exit`, or is still running"))
}
