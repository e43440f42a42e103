//! A `Builder`, which builds OpenCL programs, for tests, with a cache in a temporary directory. Its
//! compiler is a shell script, which records each request and answers with the response that the
//! test has stored.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::panic;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, WaitOptions, waitpid};
use sluice_abi::compile::{Dependency, Output, Request, Response, Simd, Target};
use sluice_abi::program::Executable;
use sluice_program_cache::{Builder, Built, Cache};
use sluice_settings::Settings;
use tempfile::TempDir;

pub const CPU: Target = Target::Cpu { simd: Simd::Avx2, width: None };
pub const GPU: Target = Target::Gpu { capability: 90 };
pub const LOG: &str = "warning: unused\n";

pub struct StandIn {
    directory: TempDir,
    pub builder: Builder,
    pub cache: Cache,
}

impl StandIn {
    /// One whose builds succeed, and depend on no file.
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        let directory = TempDir::with_prefix("with space").unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o700)).unwrap();
        let settings = Settings { cache_dir: Some(directory.path().join("cache")), ..settings };
        let builder = Builder::new(directory.path().join("compiler"), &settings);
        let stand_in = Self { directory, builder, cache: Cache::new(&settings).unwrap() };
        stand_in.install("");
        stand_in.answer(&success(&[]));
        stand_in
    }

    /// Puts a release of the compiler in place. Another process writes it, since a program cannot
    /// start while one of the other tests' children still has it open for writing.
    pub fn install(&self, release: &str) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-in-compiler.sh");
        let copy = r##"cp "$0" "$1" && echo "# $2" >>"$1""##;
        let mut shell = Command::new("sh");
        shell.args(["-c", copy, script]).arg(self.builder.compiler()).arg(release);
        assert!(shell.status().unwrap().success());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn answer(&self, response: &Response) {
        fs::write(self.path("response"), postcard::to_stdvec(response).unwrap()).unwrap();
    }

    pub fn build(&self) -> Built {
        self.builder.build(b"source", b"-g", &CPU).unwrap()
    }

    pub fn runs(&self) -> usize {
        fs::read_to_string(self.path("runs")).unwrap_or_default().lines().count()
    }

    /// Builds, successfully, and tells whether that started no compiler.
    pub fn hits(&self) -> bool {
        let before = self.runs();
        assert_is_native(self.build().product.unwrap().executable);
        self.runs() == before
    }

    /// Every file in the cache, at any depth.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut pending) = (Vec::new(), vec![self.path("cache")]);
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(listing) => pending.extend(listing.map(|child| child.unwrap().path())),
                Err(_) => files.extend(path.exists().then_some(path)),
            }
        }
        files.sort();
        files
    }

    /// The cache's files that each hold the compiler's response to one request.
    pub fn entries(&self) -> Vec<PathBuf> {
        let is_entry = |path: &PathBuf| path.extension().is_some_and(|end| end == "build");
        self.files().into_iter().filter(is_entry).collect()
    }

    pub fn last_request(&self) -> Request {
        postcard::from_bytes(&fs::read(self.path("request")).unwrap()).unwrap()
    }
}

/// Checks that this is the stand-in's executable, whichever file holds it.
#[track_caller]
pub fn assert_is_native(found: Option<Executable>) {
    assert_eq!(
        found.map(|found| Executable { file: None, compile_time: None, ..found }),
        Some(executable())
    );
}

fn executable() -> Executable {
    Executable { code: b"native".to_vec(), ..Executable::default() }
}

/// A response that depends on the present contents, or absence, of `files`.
pub fn success(files: &[&Path]) -> Response {
    let dependency = |path: &&Path| Dependency {
        path: path.into(),
        hash: fs::read(path).ok().map(|bytes| blake3::hash(&bytes).into()),
    };
    Response {
        log: LOG.into(),
        shown: String::new(),
        reports: Vec::new(),
        output: Some(Output {
            bitcode: b"bitcode".to_vec().into(),
            executable: Some(executable()),
        }),
        dependencies: Some(files.iter().map(dependency).collect()),
    }
}

/// Runs `body` in a process of its own, so that it may change what all threads share.
pub fn in_own_process(variables: &[(&str, &str)], body: impl FnOnce()) {
    if std::env::var_os("IN_OWN_PROCESS").is_some() {
        return body();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("IN_OWN_PROCESS", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{}\n{report}", output.status);
}

/// Runs `body` in a forked child. The caller must be [`in_own_process`].
pub fn fork(body: impl FnOnce()) -> Pid {
    // SAFETY: no other thread holds a lock that the child needs, and it never returns from here.
    Pid::from_raw(unsafe { libc::fork() }).unwrap_or_else(|| {
        let failed = panic::catch_unwind(panic::AssertUnwindSafe(body)).is_err();
        // SAFETY: this only ends the child, and leaves its parent's files.
        unsafe { libc::_exit(failed.into()) }
    })
}

pub fn succeeds(child: Pid) -> bool {
    waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap().1.exit_status() == Some(0)
}
