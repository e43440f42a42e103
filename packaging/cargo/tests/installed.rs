//! Tests the `sluice` that `cargo install` gives: one file that carries Sluice's programs and
//! libraries, unpacks them to a directory for that build, and runs the real command. `cargo xtask
//! test` runs these with the debug build inside it.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A user with a home and a temporary directory, and no setting.
struct User(TempDir);

impl User {
    fn new() -> Self {
        let user = Self(TempDir::new().unwrap());
        ["my home", "tmp"].iter().for_each(|name| fs::create_dir(user.path(name)).unwrap());
        user
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn sluice(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
        command.args(arguments).current_dir(&self.0).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("HOME", self.path("my home")).env("TMPDIR", self.path("tmp"));
        command
    }

    /// The driver that programs are given.
    fn driver(&self) -> PathBuf {
        printed(&mut self.sluice(&["run", "printenv", "OCL_ICD_VENDORS"])).trim_end().into()
    }
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_carries_the_driver_the_compiler_and_the_layer() {
    let user = User::new();
    let version = printed(&mut user.sluice(&["--version"]));
    assert_eq!(version, concat!("sluice ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(printed(&mut user.sluice(&["run", "clinfo", "-l"])).starts_with("Platform #0: Sluice"));
    fs::write(user.path("a.cl"), "kernel void fill(global int *p) { *p = 1; }").unwrap();
    assert!(printed(&mut user.sluice(&["build", "a.cl"])).contains("fill"));
    printed(&mut user.sluice(&["trace", "clinfo", "-l"]));
    assert!(user.path("sluice-trace.json").exists());
    assert_eq!(user.sluice(&["run", "sh", "-c", "exit 42"]).status().unwrap().code(), Some(42));
}

#[test]
fn many_may_start_at_once_and_share_one_private_copy() {
    let user = User::new();
    let start = |_| user.sluice(&["run", "clinfo", "-l"]).stdout(Stdio::piped()).spawn().unwrap();
    for child in [(); 8].map(start) {
        assert!(child.wait_with_output().unwrap().stdout.starts_with(b"Platform #0: Sluice"));
    }
    let (driver, place) = (user.driver(), user.path("my home/.local/share/sluice"));
    assert_eq!(fs::read_dir(&place).unwrap().count(), 1);
    assert_eq!(driver.ancestors().nth(2), Some(&*place));
    assert!(driver.ancestors().take(3).all(|it| it.metadata().unwrap().mode() & 0o077 == 0));
}

#[test]
fn only_what_is_lost_or_cut_short_is_unpacked_again() {
    let user = User::new();
    let driver = user.driver();
    let [compiler, layer] =
        ["sluice-compiler", "libsluice_check.so"].map(|name| driver.with_file_name(name));
    let inode = || driver.metadata().unwrap().ino();
    let (first_inode, contents) = (inode(), fs::read(&layer).unwrap());
    fs::remove_file(&compiler).unwrap();
    fs::write(&layer, &contents[..100]).unwrap();
    assert_eq!(user.driver(), driver);
    assert!(compiler.exists() && fs::read(&layer).unwrap() == contents);
    assert_eq!(inode(), first_inode);
}

#[test]
fn other_builds_are_deleted_once_nothing_uses_them() {
    let user = User::new();
    let own = user.driver().parent().unwrap().to_owned();
    let [unused, locked, named, half_deleted, foreign] = [
        "0.0.1-0000000000000001",
        "0.0.2-0000000000000002",
        "0.0.3-0000000000000003",
        "0.0.4-0000000000000004.deleted",
        "notes",
    ]
    .map(|name| own.with_file_name(name));

    // This program holds the lock of its build, which then stands for an older one.
    let script = "echo started; exec env -i cat";
    let mut program = user.sluice(&["run", "sh", "-c", script]);
    let mut locker = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    locker.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::rename(&own, &locked).unwrap();
    for directory in [&unused, &named, &half_deleted, &foreign] {
        fs::create_dir(directory).unwrap();
        fs::write(directory.join("sluice"), "").unwrap();
    }
    let mut program = Command::new("cat");
    program.env("OCL_ICD_VENDORS", named.join("libsluice_icd.so"));
    let namer = program.stdin(Stdio::piped()).spawn().unwrap();

    let left_after_a_run = || {
        user.driver();
        [&unused, &half_deleted, &locked, &named, &foreign, &own].map(|it| it.exists())
    };
    assert_eq!(left_after_a_run(), [false, false, true, true, true, true]);
    for program in [locker, namer] {
        assert!(program.wait_with_output().unwrap().status.success());
    }
    assert_eq!(left_after_a_run(), [false, false, false, false, true, true]);
}

#[test]
fn a_home_that_cannot_be_written_gives_way_to_the_temporary_directory() {
    let user = User::new();
    // Unlike a mode, this stops root too.
    fs::write(user.path("my home/.local"), "").unwrap();
    assert!(user.driver().starts_with(user.path("tmp")));
}

#[test]
fn with_nowhere_private_to_unpack_it_says_what_to_set() {
    let user = User::new();
    let shared = user.path("data/sluice");
    fs::create_dir_all(&shared).unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    let mut info = user.sluice(&["info"]);
    info.env("XDG_DATA_HOME", user.path("data")).env("TMPDIR", "/dev/null");
    let output = info.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(125), "{said}");
    assert!(said.contains("another user") && said.contains("set `XDG_DATA_HOME`"), "{said}");
}

#[test]
fn without_llvm_installing_says_how_to_get_it() {
    let user = User::new();
    // All that Rust needs to link a program, and no more.
    for tool in ["cc", "ld"] {
        std::os::unix::fs::symlink(Path::new("/usr/bin").join(tool), user.path("tmp").join(tool))
            .unwrap();
    }
    let output = Command::new(env!("CARGO"))
        .args(["install", "--locked", "--debug", "--path", env!("CARGO_MANIFEST_DIR"), "--root"])
        .arg(user.path("my home"))
        .env("CARGO_TARGET_DIR", user.path("target"))
        .env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"))
        .env("PATH", user.path("tmp"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{said}");
    assert!(said.contains("sudo apt-get install clang-22 llvm-22`"), "{said}");
    assert!(said.lines().count() < 20, "{said}");
}
