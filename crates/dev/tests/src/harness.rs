//! Lists the tests, and runs each in a process of its own.
//!
//! The binary starts itself again under `sluice run`, the command that makes Sluice a program's
//! only OpenCL platform, with variables that name one test and its devices. A test's function is
//! given a `Cl`: a context and a queue on those devices.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::{Cl, Devices, setting};

/// The path of `sluice`.
const COMMAND: &str = "SLUICE_TEST_COMMAND";
/// In a test's own process, its function's path.
const TEST: &str = "SLUICE_TEST_NAME";
/// In a test's own process, its [`Devices`].
const DEVICES: &str = "SLUICE_TEST_DEVICES";

/// Registers a function as a test: `test!(name)`, or with [`Test`]'s methods, as in
/// `test!(name.only(Devices::Cpu).with(&[(setting::THREADS, "1")]))`.
#[macro_export]
macro_rules! test {
    ($name:ident $(.$method:ident($($argument:expr),*))*) => {
        $crate::inventory::submit! {
            $crate::Test::new(concat!(module_path!(), "::", stringify!($name)), $name)
                $(.$method($($argument),*))*
        }
    };
}

/// A function, and how to run it.
pub struct Test {
    path: &'static str,
    body: fn(&Cl),
    runs_on: &'static [Devices],
    settings: &'static [(&'static str, &'static str)],
    limit_seconds: u32,
}

inventory::collect!(Test);

impl Test {
    #[doc(hidden)]
    pub const fn new(path: &'static str, body: fn(&Cl)) -> Self {
        let runs_on = &[Devices::Cpu, Devices::Gpu];
        Self { path, body, runs_on, settings: &[], limit_seconds: 120 }
    }

    /// Runs it only on `devices`. By default it runs once on the CPU and once on a GPU.
    pub const fn only(self, devices: Devices) -> Self {
        let runs_on: &[_] = match devices {
            Devices::Cpu => &[Devices::Cpu],
            Devices::Gpu => &[Devices::Gpu],
            Devices::Both => &[Devices::Both],
        };
        Self { runs_on, ..self }
    }

    /// Makes it no test of its own, but something for [`Cl::subprocess`] to run.
    pub const fn subprocess(self) -> Self {
        Self { runs_on: &[], ..self }
    }

    /// Sets environment variables for it.
    pub const fn with(self, settings: &'static [(&'static str, &'static str)]) -> Self {
        Self { settings, ..self }
    }

    /// Sets how long it may take before it counts as hung.
    pub const fn limit_seconds(self, limit_seconds: u32) -> Self {
        Self { limit_seconds, ..self }
    }

    fn find(path: &str) -> &'static Self {
        let found = inventory::iter::<Self>.into_iter().find(|test| test.path == path);
        found.unwrap_or_else(|| panic!("`{path}` is not registered with `test!`"))
    }

    fn trial(&'static self, devices: Devices, cache: &Path, shows_output: bool) -> Trial {
        let name = self.path.split_once("::").map_or(self.path, |(_binary, name)| name);
        let mut command = self.command(devices);
        command.env(setting::CACHE_DIR, cache);
        if shows_output {
            command.stdout(Stdio::inherit()).stderr(Stdio::inherit());
        }
        Trial::test(format!("{}::{name}", devices.name()), move || verdict(command.output()?))
    }

    fn command(&self, devices: Devices) -> Command {
        let mut command = under_sluice(devices);
        command.env(TEST, self.path).envs(self.settings.iter().copied());
        command
    }
}

impl Cl {
    /// Runs `body` in another process, on the same devices and with these variables set. It must
    /// be registered as `test!(body.subprocess())`, and must succeed. Returns what it printed.
    #[track_caller]
    pub fn subprocess(&self, body: impl Fn(&Cl), settings: &[(&str, &str)]) -> Output {
        self.kind.subprocess(body, settings)
    }
}

impl Devices {
    /// As [`Cl::subprocess`], on these devices.
    #[track_caller]
    pub fn subprocess(self, body: impl Fn(&Cl), settings: &[(&str, &str)]) -> Output {
        let output = self.command(body).envs(settings.iter().copied()).output();
        let output = output.expect("`sluice` starts");
        if let Err(failure) = verdict(output.clone()) {
            panic!("in a subprocess: {}", failure.message().unwrap_or_default());
        }
        output
    }

    /// The command that [`subprocess`](Self::subprocess) runs, for a `body` that may fail.
    pub fn command(self, body: impl Fn(&Cl)) -> Command {
        Test::find(std::any::type_name_of_val(&body)).command(self)
    }

    /// The same under `launcher`, a program that gives another its own OpenCL, in place of
    /// `sluice`.
    pub fn command_under(self, launcher: &str, body: impl Fn(&Cl)) -> Command {
        let mut command = Command::new(launcher);
        command.arg(own_path()).env(DEVICES, self.name());
        command.env(TEST, std::any::type_name_of_val(&body));
        command
    }
}

/// The whole of the test binary's `main`.
pub fn main() -> ExitCode {
    let Ok(devices) = env::var(DEVICES) else { return run_all() };
    let devices = Devices::ALL.into_iter().find(|d| d.name() == devices).expect("known devices");
    match env::var(TEST) {
        Ok(path) => {
            let test = Test::find(&path);
            // SAFETY: this only sets a timer, whose signal ends the process.
            unsafe { libc::alarm(test.limit_seconds) };
            (test.body)(&Cl::open(devices));
        }
        // With no test named, this process was started by `count_devices`.
        Err(_) => print!("{}", Cl::find(devices).len()),
    }
    ExitCode::SUCCESS
}

fn run_all() -> ExitCode {
    let arguments = Arguments::from_args();
    // Whatever the umask, since a cache that others may write is not used.
    let cache = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
    let cache = cache.expect("a temporary directory");
    let has_gpu = count_devices() > 1;
    let mut trials = Vec::new();
    for test in inventory::iter::<Test> {
        for &devices in test.runs_on {
            let is_ignored = devices != Devices::Cpu && !has_gpu;
            let trial = test.trial(devices, cache.path(), arguments.nocapture);
            trials.push(trial.with_ignored_flag(is_ignored));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn count_devices() -> usize {
    let output = under_sluice(Devices::Both).output().unwrap_or_else(|cause| {
        panic!("cannot start {:?}: {cause}; build the workspace, or set {COMMAND}", sluice_path())
    });
    let count = String::from_utf8_lossy(&output.stdout).parse();
    count.unwrap_or_else(|_| panic!("no platform: {}", String::from_utf8_lossy(&output.stderr)))
}

/// This binary again, seeing only `devices`.
fn under_sluice(devices: Devices) -> Command {
    let mut command = Command::new(sluice_path());
    command.arg("run").env(DEVICES, devices.name()).env_remove(setting::DEVICE);
    if devices != Devices::Both {
        command.args(["--device", devices.name()]);
    }
    command.arg("--").arg(own_path());
    command
}

fn own_path() -> PathBuf {
    env::current_exe().expect("the test binary's path")
}

/// The `sluice` command that is under test.
pub fn sluice_path() -> PathBuf {
    env::var_os(COMMAND).map_or_else(|| own_path().with_file_name("../sluice"), PathBuf::from)
}

fn verdict(Output { status, stdout, stderr }: Output) -> Result<(), Failed> {
    let how = match status.signal() {
        _ if status.success() => return Ok(()),
        Some(libc::SIGALRM) => "it ran past its time limit".into(),
        _ => status.to_string(),
    };
    Err(format!("{}{how}", String::from_utf8_lossy(&[stdout, stderr].concat())).into())
}
