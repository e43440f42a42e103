//! This process's *journal*: the file of records that the `sluice` command reads once the program
//! has ended. The command names the mode (`sluice check` or `sluice trace`) and the directory in
//! the environment.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::Serialize;
use sluice_record::Mode;
use sluice_record::journal::{self, Writer};

/// What the command asked for, and the directory for journals. `None` without the command.
pub fn request() -> Option<&'static (Mode, PathBuf)> {
    static REQUEST: OnceLock<Option<(Mode, PathBuf)>> = OnceLock::new();
    let given = |mode: Mode| Some((mode, std::env::var_os(mode.variable())?.into()));
    REQUEST.get_or_init(|| Mode::ALL.into_iter().find_map(given)).as_ref()
}

pub fn is_checking() -> bool {
    matches!(request(), Some((Mode::Check, _)))
}

/// A journal that gives one warning, and then takes no more, if it cannot be written.
pub struct Output(Option<Writer>);

impl Default for Output {
    fn default() -> Self {
        match request() {
            Some((_, directory)) => Self::new(Writer::create(directory)),
            None => Self(None),
        }
    }
}

impl Output {
    fn new(created: io::Result<Writer>) -> Self {
        if let Err(cause) = &created {
            warn(cause);
        }
        Self(created.ok())
    }

    /// A second writer for the same journal, with which another thread need share no lock.
    pub fn annex(&self) -> Self {
        match &self.0 {
            Some(writer) => Self::new(writer.annex()),
            None => Self(None),
        }
    }

    pub fn append(&mut self, record: &impl Serialize) {
        if let Some(writer) = &mut self.0
            && let Err(cause) = writer.append(record)
        {
            warn(&cause);
            self.0 = None;
        }
    }
}

fn warn(cause: &io::Error) {
    if let Some((_, directory)) = request() {
        // This leaves a file that tells the command that its records are incomplete.
        let _ = journal::note_loss(directory);
    }
    let process = std::process::id();
    let _ = writeln!(io::stderr(), "sluice: cannot record any more of process {process}: {cause}");
}
