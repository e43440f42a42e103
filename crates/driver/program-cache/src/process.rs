//! Runs the compiler program from inside an application that knows nothing of it.
//!
//! A process of the compiler is a *server*, which answers one request at a time. Idle servers are
//! kept in a pool, since a new one takes longer to warm up than a small kernel takes to compile.
//! There are as many as there have been requests at once, and each ends by itself when it has been
//! idle for a while. A forked child starts its own.
//!
//! Invariant: a request fails only through a fault of the server that had begun on it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use sluice_abi::compile::{
    BuildLimits, DUMP_VARIABLE, MAX_SOURCE_BYTES, REFUSAL, RELEASE, RELEASE_VARIABLE, RESPONSE,
    Response,
};
use sluice_os::file::{self, HeldFile};
use sluice_os::helper::Helper;
use sluice_os::{ForkSafe, Process, memory, permissions};
use sluice_settings::Settings;

use crate::identity::Identity;

/// All that the compiler sees of the environment. The rest, such as `LD_PRELOAD` and
/// `LD_LIBRARY_PATH`, is meant for the application, and is no part of the cache's key.
const PASSED_VARIABLES: &[&str] = &["PATH", "TMPDIR", "RUST_BACKTRACE", DUMP_VARIABLE];

/// How long a server waits for another request.
const IDLE_LIFE: Duration = Duration::from_secs(10);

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
    #[error("the compiler was killed, perhaps by a system that is out of memory")]
    Killed,
    #[error("the compiler crashed\n{messages}")]
    Crashed { messages: String },
}

/// The compiler program, and what one request to it may use.
pub(crate) struct Compiler {
    pub path: PathBuf,
    held: Option<HeldFile>,
    pub seconds: u64,
    memory_bytes: u64,
    /// The last that was worked out, and the file that it is of.
    identity: ForkSafe<Option<(file::Version, Identity)>>,
    /// The one that was used last is at the end and is used first, so that the others can end.
    idle: ForkSafe<Vec<Server>>,
}

struct Server {
    helper: Helper,
    origin: Origin,
    /// Whether its requests are [for a GPU](sluice_abi::compile::Request::is_for_gpu).
    is_for_gpu: bool,
}

/// What a server has from the moment of its start. It is used only while that is unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    application: Process,
    compiler: Identity,
    /// Relative paths in a request start from the working directory.
    directory: Option<file::Identity>,
    user: u32,
}

impl Compiler {
    pub(crate) fn new(path: PathBuf, settings: &Settings) -> Self {
        let (seconds, memory_bytes) = (settings.build_time_cap(), settings.build_memory_cap());
        let (identity, idle) = Default::default();
        Self { path, held: None, seconds, memory_bytes, identity, idle }
    }

    /// Holds the compiler's file open, so that this process goes on running the same one even if it
    /// is upgraded or removed.
    pub(crate) fn hold_open(&mut self) {
        self.held = HeldFile::open(&self.path).ok();
    }

    /// The file to run.
    fn program(&self) -> PathBuf {
        let held = self.held.as_ref().and_then(|held| held.path(&self.path));
        held.unwrap_or_else(|| self.path.clone())
    }

    /// Which compiler it is. If its file is not held, that may change under a running application.
    pub(crate) fn identity(&self) -> Result<Identity, CompilerError> {
        let (program, missing) = (self.program(), |cause| self.cannot_start(cause));
        let version = file::Version::at(&program).map_err(missing)?;
        if let Some((known, identity)) = *self.identity.read()
            && known == version
        {
            return Ok(identity);
        }
        let identity = Identity::of(&program).map_err(missing)?;
        *self.identity.write() = Some((version, identity));
        Ok(identity)
    }

    /// Answers an encoded request.
    pub(crate) fn run(&self, request: &[u8], is_for_gpu: bool) -> Result<Response, CompilerError> {
        let &Self { seconds, memory_bytes, .. } = self;
        // The limits are written after the request, and are no part of the cache's key.
        let limits =
            BuildLimits { application: std::process::id(), seconds, memory_bytes, idle: IDLE_LIFE };
        let limits = postcard::to_stdvec(&limits)?;
        let length = format!("{}\n", request.len() + limits.len());
        let message = [length.as_bytes(), request, &limits].concat();
        let ask = |server: Server| {
            let response = server.ask(&message)?;
            self.idle.write().push(server);
            Ok(response)
        };
        let origin = Origin {
            application: Process::current(),
            compiler: self.identity()?,
            directory: file::Identity::of_directory(Path::new(".")),
            user: permissions::user_id(),
        };
        match self.take_idle(origin, is_for_gpu).map(ask) {
            // A server that ends with no word may have been ending already when it was asked.
            None | Some(Err(CompilerError::Killed)) => ask(self.start(origin, is_for_gpu)?),
            Some(result) => result,
        }
    }

    /// Takes a server from the pool, and drops those that are of no more use.
    fn take_idle(&self, origin: Origin, is_for_gpu: bool) -> Option<Server> {
        let mut idle = self.idle.write();
        idle.retain(|server| server.origin == origin && server.helper.is_alive());
        let index = idle.iter().rposition(|server| server.is_for_gpu == is_for_gpu)?;
        Some(idle.remove(index))
    }

    fn start(&self, origin: Origin, is_for_gpu: bool) -> Result<Server, CompilerError> {
        let mut command = Command::new(self.program());
        // The compiler is told this library's version (`RELEASE`), since an upgrade may have
        // replaced it with one that does not match.
        command
            .env_clear()
            .envs(PASSED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs([(RELEASE_VARIABLE, RELEASE), memory::ALLOCATOR_TUNING]);
        let helper = Helper::start(command).map_err(|cause| match cause.kind() {
            ErrorKind::Interrupted => CompilerError::Killed,
            _ => self.cannot_start(cause),
        })?;
        Ok(Server { helper, origin, is_for_gpu })
    }

    fn cannot_start(&self, cause: io::Error) -> CompilerError {
        CompilerError::Start(self.path.clone(), cause)
    }
}

impl Server {
    fn ask(&self, message: &[u8]) -> Result<Response, CompilerError> {
        match (&self.helper).write_all(message) {
            // It has ended, and its output may say why.
            Err(error)
                if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {}
            result => result?,
        }
        let (mut output, mut messages) = (BufReader::new(&self.helper), String::new());
        loop {
            let mut bytes = Vec::new();
            if output.read_until(b'\n', &mut bytes)? == 0 {
                return Err(cause_of_death(messages.trim()));
            }
            let line = String::from_utf8_lossy(&bytes);
            match line.strip_prefix(RESPONSE).and_then(|length| length.trim_end().parse().ok()) {
                Some(length) => return read_response(output.take(length)),
                None => messages += &line,
            }
        }
    }
}

fn read_response(mut output: impl Read) -> Result<Response, CompilerError> {
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes)
        .map_err(|_| CompilerError::Crashed { messages: "its response is incomplete".into() })
}

/// Tells from a server's last `messages` why it ended. One that crashes says so.
fn cause_of_death(messages: &str) -> CompilerError {
    // A compiler that gives up, as at a limit, says why in a line that starts with `REFUSAL`.
    match messages.lines().find_map(|line| line.strip_prefix(REFUSAL)) {
        Some(why) => CompilerError::Refusal(why.into()),
        None if messages.is_empty() => CompilerError::Killed,
        None => CompilerError::Crashed { messages: messages.into() },
    }
}
