//! End-to-end tests of the `sluice` command's basics: `run`, `info`, its settings and its exit
//! statuses. The driver must have been built beside it.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const SLUICE: &str = env!("CARGO_BIN_EXE_sluice");

/// The command at `path`, on what seems a machine with no GPU and no settings.
fn command(path: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
    let mut command = Command::new(path);
    command.args(arguments).env("CUDA_VISIBLE_DEVICES", "");
    for setting in sluice_settings::TABLE {
        command.env_remove(setting.name);
    }
    command
}

fn sluice(arguments: &[&str]) -> Command {
    command(SLUICE, arguments)
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, status: i32, message: &str) {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    assert!(output.stdout.is_empty(), "{output:?}");
}

#[test]
fn the_program_sees_sluice_once_and_alone() {
    let listing = printed(sluice(&["run", "--", "clinfo", "--list"]).env("OCL_ICD_VENDORS", "/no"));
    let platforms: Vec<_> = listing.lines().filter(|line| line.contains("Platform #")).collect();
    assert!(matches!(platforms[..], [only] if only.contains("Sluice")), "{listing}");

    let nested = printed(&mut sluice(&["run", SLUICE, "run", "clinfo", "--list"]));
    assert_eq!(nested, listing);
}

#[test]
fn flags_override_the_environment() {
    let mut run = sluice(&["run", "--device", "cpu", "--platform-name", "A B", "clinfo", "--list"]);
    let listing = printed(run.env("SLUICE_DEVICE", "gpu").env("SLUICE_PLATFORM_NAME", "other"));
    assert!(
        listing.starts_with("Platform #0: A B\n") && listing.contains("Device #0"),
        "{listing}"
    );
}

#[test]
fn arguments_pass_untouched() {
    let mut run = sluice(&["run", "printf", "[%s]", "--device", "a b", "", "--", "--help"]);
    let output = run.arg(OsStr::from_bytes(b"caf\xe9")).output().unwrap();
    assert_eq!(output.stdout, b"[--device][a b][][--][--help][caf\xe9]");
}

#[test]
fn the_program_takes_the_commands_place() {
    let mut child =
        sluice(&["run", "sh", "-c", "echo $$; exit 42"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut pid = String::new();
    child.stdout.take().unwrap().read_to_string(&mut pid).unwrap();
    assert_eq!(pid.trim(), child.id().to_string());
    assert_eq!(child.wait().unwrap().code(), Some(42));

    // Rust programs ignore `SIGPIPE`, and this one must not hand that on.
    for signal in [13, 15] {
        let status = sluice(&["run", "sh", "-c", &format!("kill -{signal} $$")]).status().unwrap();
        assert_eq!(status.signal(), Some(signal));
    }
}

#[test]
fn a_program_that_cannot_run_gets_a_shells_status() {
    assert_fails(&mut sluice(&["run", "no-such-program"]), 127, "cannot run `no-such-program`");
    assert_fails(&mut sluice(&["run", "./Cargo.toml"]), 126, "cannot run `./Cargo.toml`");
}

#[test]
fn mistakes_stop_the_run() {
    assert_fails(&mut sluice(&["run"]), 2, "<PROGRAM>");
    assert_fails(&mut sluice(&["run", "--device", "tpu", "echo"]), 2, "cpu, gpu");
    assert_fails(&mut sluice(&["run", "--device", "gpu", "echo"]), 125, "there is no GPU: ");
    assert_fails(
        sluice(&["run", "echo"]).env("SLUICE_THREADS", "x"),
        125,
        "`SLUICE_THREADS` is `x`",
    );
}

#[test]
fn a_misspelt_setting_is_named_once_by_the_command_or_by_the_driver_alone() {
    let mut driver_alone = command("clinfo", &["--list"]);
    driver_alone.env("OCL_ICD_VENDORS", Path::new(SLUICE).with_file_name("libsluice_icd.so"));
    let commands: [&[&str]; 3] = [&["info"], &["run", "true"], &["run", "clinfo", "--list"]];
    for mut command in commands.map(sluice).into_iter().chain([driver_alone]) {
        let output = command.env("SLUICE_THREDS", "2").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            String::from_utf8_lossy(&output.stderr),
            "sluice: `SLUICE_THREDS` is not a setting; did you mean `SLUICE_THREADS`?\n"
        );
    }
}

#[test]
fn info_lists_devices_and_says_why_one_is_missing() {
    let info = printed(sluice(&["info"]).env("SLUICE_THREADS", "3").env("SLUICE_SIMD", "sse"));
    assert!(info.contains(": 3 threads, SSE 4.2, "), "{info}");
    assert!(info.contains("\ngpu       none: ") && !info.contains("hidden"), "{info}");
    let info = printed(sluice(&["info"]).env("SLUICE_DEVICE", "cpu"));
    assert!(info.contains("\ngpu       none: hidden by `SLUICE_DEVICE`"), "{info}");
}

#[test]
fn help_lists_every_setting() {
    let help = printed(&mut sluice(&["--help"]));
    assert!(sluice_settings::TABLE.iter().all(|setting| help.contains(setting.name)), "{help}");
}

// A bundle is Sluice's release archive, with the command in `bin` and the driver in `lib/sluice`.
#[test]
fn a_bundle_finds_its_driver_even_through_a_link() {
    let home = TempDir::with_prefix_in("a bundle", env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = |name: &str| home.path().canonicalize().unwrap().join(name);
    fs::create_dir(path("bin")).unwrap();
    fs::hard_link(SLUICE, path("bin/sluice")).unwrap();
    std::os::unix::fs::symlink("bin/sluice", path("link")).unwrap();
    let mut run = command(path("link"), &["run", "printenv", "OCL_ICD_FILENAMES"]);
    assert_fails(&mut run, 125, "the driver is at neither");

    let driver = path("lib/sluice/libsluice_icd.so");
    fs::create_dir_all(path("lib/sluice")).unwrap();
    fs::write(&driver, "").unwrap();
    assert_eq!(Path::new(printed(&mut run).trim_end()), driver);
    assert!(printed(&mut command(path("link"), &["info"])).contains("sluice-compiler (missing"));
}

#[test]
fn closed_pipes_change_no_exit_status() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("warns.cl"), "#warning unread").unwrap();
    fs::write(folder.path().join("fails.cl"), "#error unread").unwrap();
    // A cache that others may write gets a warning.
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let cases: [(&[&str], i32); 12] = [
        (&["--help"], 0),
        (&["--no-such-flag"], 2),
        (&["info"], 0),
        (&["cache"], 0),
        (&["build", "warns.cl"], 0),
        (&["build", "fails.cl"], 1),
        (&["run", "no-such-program"], 127),
        (&["check", "sh", "-c", "clinfo --list >/dev/null"], 0),
        (&["trace", "sh", "-c", "clinfo --list >/dev/null"], 0),
        (&["merge", "-o", "merged.html", "sluice-trace.json"], 0),
        (&["bench", "no-such-case"], 2),
        (&["uninstall", "--root", "."], 0),
    ];
    for (arguments, expected) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sluice(arguments);
        command.current_dir(&folder).env("SLUICE_CACHE_DIR", folder.path());
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(expected), "{arguments:?}");
    }
}

#[test]
fn on_a_machine_with_no_gpu_a_checked_program_finds_the_cpu_as_a_cpu() {
    let script = "import pyopencl as cl
print(cl.device_type.to_string(cl.get_platforms()[0].get_devices()[0].type))";
    let reported = |arguments: &[&str]| {
        let output = sluice(arguments).args(["/usr/bin/python3", "-c", script]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(reported(&["check"]), reported(&["run"]));
    assert!(reported(&["check"]).contains("CPU"));
    // A device that the user has chosen answers a request for any type, and so also calls itself a
    // GPU.
    assert!(reported(&["check", "--device", "cpu"]).contains("GPU"));
}
