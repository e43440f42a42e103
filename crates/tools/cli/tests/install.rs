//! Tests `sluice install` and `sluice uninstall`, which register the driver with the system's ICD
//! loader and remove it. They work under a temporary directory that stands for `/`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const SLUICE: &str = env!("CARGO_BIN_EXE_sluice");
const VENDORS: &str = "etc/OpenCL/vendors";

fn scratch() -> TempDir {
    TempDir::with_prefix_in("a root", env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Runs a verb with a umask that would hide everything from other users.
fn sluice(verb: &str, root: &Path) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", "umask 077; exec \"$@\"", "sh", SLUICE, verb, "--root"]).arg(root);
    printed(&mut shell)
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn files(root: &Path) -> Vec<PathBuf> {
    let found = printed(Command::new("find").arg(root).args(["-type", "f"]));
    found.lines().map(PathBuf::from).collect()
}

#[test]
fn it_registers_a_copy_for_all_users_and_removes_only_that() {
    let scratch = scratch();
    let root = scratch.path();
    let said = sluice("install", root);
    assert!(said.contains("before other drivers") && said.contains("`sluice run`"), "{said}");
    for file in files(root) {
        for path in file.ancestors().take_while(|path| *path != root) {
            let expected = if path.ends_with("sluice.icd") { 0o644 } else { 0o755 };
            assert_eq!(path.metadata().unwrap().mode() & 0o777, expected, "{path:?}");
        }
    }
    let other_vendor = root.join(VENDORS).join("other.icd");
    fs::write(&other_vendor, "libother.so").unwrap();
    sluice("install", root);
    assert_eq!(files(root).len(), 4);

    let named = fs::read_to_string(root.join(VENDORS).join("sluice.icd")).unwrap();
    let driver = root.join(named.trim_end().strip_prefix('/').unwrap());
    assert!(driver.with_file_name("sluice-compiler").is_file());
    // `clinfo` builds a kernel to learn this.
    let mut clinfo = Command::new("clinfo");
    clinfo.env("OCL_ICD_VENDORS", &driver).env("SLUICE_CACHE_DIR", root.join("cache"));
    let report = printed(clinfo.arg("--raw").env("SLUICE_DEVICE", "cpu"));
    let line = report.lines().find(|it| it.contains("CL_KERNEL_PREFERRED_WORK_GROUP_SIZE"));
    assert!(line.unwrap().ends_with(|last: char| last.is_ascii_digit()), "{line:?}");
    fs::remove_dir_all(root.join("cache")).unwrap();

    sluice("uninstall", root);
    assert_eq!(files(root), [other_vendor]);
    assert_eq!(sluice("uninstall", root), "Sluice is not registered\n");
}

#[test]
fn a_running_program_still_builds_once_sluice_is_removed() {
    let scratch = scratch();
    let root = scratch.path();
    sluice("install", root);
    let script = "import subprocess, sys, pyopencl as cl
context = cl.Context(dev_type=cl.device_type.CPU)
subprocess.run([sys.argv[1], 'uninstall', '--root', sys.argv[2]], check=True)
print(cl.Program(context, 'kernel void late() {}').build().kernel_names)";
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", script, SLUICE]).arg(root).env("XDG_CACHE_HOME", root.join("cache"));
    python.env("OCL_ICD_VENDORS", root.join("usr/local/lib/sluice-driver/libsluice_icd.so"));
    let said = printed(python.env_remove("SLUICE_CACHE_DIR"));
    assert!(said.starts_with("removed") && said.ends_with("\nlate\n"), "{said}");
}

#[test]
fn without_the_right_to_write_it_asks_for_root() {
    // Another user must be able to run the command, wherever the checkout is.
    let public = TempDir::new().unwrap();
    let root = public.path();
    // A file that this process wrote could still be open in a child of another test.
    printed(Command::new("cp").arg(SLUICE).arg(root));
    for part in ["libsluice_icd.so", "sluice-compiler"] {
        fs::write(root.join(part), "").unwrap();
    }
    printed(Command::new("chmod").args(["-R", "a=rX"]).arg(root));
    let mut install = Command::new(root.join("sluice"));
    if root.metadata().unwrap().uid() == 0 {
        install.uid(65534);
    }
    let output = install.arg("install").arg("--root").arg(root).output().unwrap();
    printed(Command::new("chmod").arg("u+w").arg(root));
    assert_eq!(output.status.code(), Some(125), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("as root, with `sudo`"), "{output:?}");
}
