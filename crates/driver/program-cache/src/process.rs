//! Runs the compiler program from inside an application that knows nothing of it.
//!
//! Its standard streams are files in memory. Unlike pipes, they cannot raise `SIGPIPE`, fill up, or
//! be held open by a process that the application forks meanwhile. The response alone shows
//! success, since an application that ignores `SIGCHLD` or reaps every child takes the exit status.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use sluice_abi::compile::{
    BuildLimits, MAX_SOURCE_BYTES, REFUSAL, RELEASE, RELEASE_VARIABLE, Response,
};
use sluice_os::file::{self, HeldFile};
use sluice_os::{affinity, process};
use sluice_settings::Settings;

/// All that the compiler sees of the environment. The rest, such as `LD_PRELOAD` and
/// `LD_LIBRARY_PATH`, is meant for the application, and is no part of the cache's key.
const PASSED_VARIABLES: &[&str] =
    &["PATH", "TMPDIR", "RUST_BACKTRACE", sluice_abi::compile::DUMP_VARIABLE];

/// Why the compiler gave no response.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum CompilerError {
    #[error("cannot encode the request to the compiler: {0}")]
    Request(#[from] postcard::Error),
    #[error("the source is over the limit of {} MiB", MAX_SOURCE_BYTES >> 20)]
    LargeSource,
    #[error("{0}")]
    Refusal(String),
    #[error("cannot start the compiler `{}`: {}", .0.display(), .1)]
    Start(PathBuf, io::Error),
    #[error("cannot talk to the compiler: {0}")]
    Streams(#[from] io::Error),
    #[error("the compiler was killed, perhaps by a system that is out of memory\n{messages}")]
    Killed { messages: String },
    #[error(
        "the compiler crashed{}\n{messages}",
        .status.map(|status| format!(" ({status})")).unwrap_or_default()
    )]
    Crashed { status: Option<ExitStatus>, messages: String },
}

/// The compiler program, and what one run of it may use.
#[derive(Debug)]
pub(crate) struct Compiler {
    pub path: PathBuf,
    held: Option<HeldFile>,
    pub seconds: u64,
    memory_bytes: u64,
}

impl Compiler {
    pub(crate) fn new(path: PathBuf, settings: &Settings) -> Self {
        let (seconds, memory_bytes) = (settings.build_time_cap(), settings.build_memory_cap());
        Self { path, held: None, seconds, memory_bytes }
    }

    /// Holds the compiler's file open, so that this process goes on running the same one even if it
    /// is upgraded or removed.
    pub(crate) fn hold_open(&mut self) {
        self.held = HeldFile::open(&self.path).ok();
    }

    /// The file to run.
    pub(crate) fn program(&self) -> PathBuf {
        let held = self.held.as_ref().and_then(|held| held.path(&self.path));
        held.unwrap_or_else(|| self.path.clone())
    }

    /// Answers an encoded request. The compiler is killed if the calling thread ends first.
    pub(crate) fn run(&self, request: &[u8]) -> Result<Response, CompilerError> {
        let &Self { ref path, seconds, memory_bytes, .. } = self;
        // The limits are written after the request, and are no part of the cache's key.
        let limits = BuildLimits { application: std::process::id(), seconds, memory_bytes };
        let stream = || file::in_memory("sluice-compiler");
        let mut input = stream()?;
        file::append(&input, &[request, &postcard::to_stdvec(&limits)?].concat())?;
        input.rewind()?;
        let (output, errors) = (stream()?, stream()?);

        // The compiler is told this library's version (`RELEASE`), since an upgrade may have
        // replaced it with one that does not match.
        let mut child = Command::new(self.program())
            .env_clear()
            .envs(PASSED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env(RELEASE_VARIABLE, RELEASE)
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?)
            .spawn()
            .map_err(|cause| CompilerError::Start(path.clone(), cause))?;
        // OpenMP may have bound this thread to one core, which the compiler should not inherit.
        affinity::leave_openmp_place(child.id());
        // Even a wait that fails because the status was taken returns only after the compiler's
        // end.
        let status = child.wait().ok();

        postcard::from_bytes(&contents(output)?).or_else(|_| {
            let messages = String::from_utf8_lossy(&contents(errors)?).trim_end().to_owned();
            // A compiler that gives up, as at a limit, says why in a line that starts with
            // `REFUSAL`.
            Err(match messages.lines().find_map(|line| line.strip_prefix(REFUSAL)) {
                Some(why) => CompilerError::Refusal(why.into()),
                None if status.is_some_and(process::was_killed) => {
                    CompilerError::Killed { messages }
                }
                None => CompilerError::Crashed { status, messages },
            })
        })
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
