//! This process's *journal*: the file of records that the `sluice` command reads once the program
//! has ended. The command names the mode and the directory in the environment.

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
        let created = request().map(|(_, directory)| Writer::create(directory));
        Self(created.and_then(|writer| writer.inspect_err(warn).ok()))
    }
}

impl Output {
    /// A second writer for the same journal, with which another thread need share no lock.
    pub fn annex(&self) -> Self {
        Self(self.0.as_ref().and_then(|writer| writer.annex().inspect_err(warn).ok()))
    }

    pub fn append(&mut self, record: &impl Serialize) {
        if let Some(writer) = &mut self.0
            && writer.append(record).inspect_err(warn).is_err()
        {
            self.0 = None;
        }
    }
}

fn warn(cause: &io::Error) {
    let _ = request().map(|(_, directory)| journal::note_loss(directory));
    let process = std::process::id();
    let _ = writeln!(io::stderr(), "sluice: cannot record any more of process {process}: {cause}");
}
