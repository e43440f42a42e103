//! `sluice install` and `sluice uninstall`, which register the driver with the system's ICD loader
//! by a file in `/etc/OpenCL/vendors`, and remove it again.
//!
//! What is registered is a copy, so it serves every user, and outlives the files that it came from.
//! The Debian package registers under the same name, so that a loader never finds two Sluices.
//! While the package is installed, that file is left to it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use sluice_abi::compile::COMPILER_NAME;
use sluice_os::permissions::{Public, create_public_directory, make_public};
use tempfile::NamedTempFile;

use crate::driver::{self, LIBRARY_NAME};
use crate::failure::Failure;
use crate::terminal;

/// The file that names the driver to loaders. Like those below, it is relative to the root.
const REGISTRATION: &str = "etc/OpenCL/vendors/sluice.icd";
/// Where the copy goes. It is not `lib/sluice`, which Sluice's release archive (the *bundle*) takes
/// if it is unpacked in `/usr/local`.
const COPY: &str = "usr/local/lib/sluice-driver";
/// Where the Debian package has its driver.
const PACKAGE: &str = "usr/lib/sluice";

/// What is copied. The driver needs the compiler beside itself, so the compiler is copied first.
const PARTS: [&str; 2] = [COMPILER_NAME, LIBRARY_NAME];

/// The usual loader, ocl-icd, sorts platforms by how many GPUs and then CPUs they have. Sluice has
/// both, so it tends to come first, and the user is told so.
const ORDER_NOTE: &str = "\
note: Sluice will come before other drivers, so programs that take the first platform will use it
help: to keep another driver first, run `sluice uninstall`, and start programs with `sluice run`
help: to give one program another driver, name its file, as in `OCL_ICD_VENDORS=nvidia.icd PROGRAM`
";

#[derive(clap::Args)]
pub struct Arguments {
    /// Change the system whose files are under this directory, such as an image being made
    #[arg(long, value_name = "DIRECTORY", default_value = "/")]
    root: PathBuf,
}

pub fn install(Arguments { root }: &Arguments) -> Result<(), Failure> {
    let (driver, registration) = (driver::find()?, root.join(REGISTRATION));
    if let Some(packaged) = packaged_driver(root) {
        if packaged != driver {
            return Err(left_to_the_package());
        }
        return terminal::print("the package has registered Sluice already\n");
    }

    let open = |name| {
        let path = driver.with_file_name(name);
        File::open(&path)
            .map_err(|it| Failure::new(format!("cannot read `{}`: {it}", path.display())))
    };
    let sources: Vec<_> = PARTS.into_iter().map(open).collect::<Result<_, _>>()?;
    for (name, source) in PARTS.into_iter().zip(sources) {
        let path = root.join(COPY).join(name);
        replace(&path, source, Public::Executable)
            .map_err(|cause| cannot("write", &path, &cause))?;
    }
    replace(&registration, naming(COPY).as_bytes(), Public::Readable)
        .map_err(|cause| cannot("write", &registration, &cause))?;
    terminal::print(&format!(
        "copied the driver to `{}`\nregistered it in `{}`\n\n{ORDER_NOTE}",
        root.join(COPY).display(),
        registration.display()
    ))
}

pub fn uninstall(Arguments { root }: &Arguments) -> Result<(), Failure> {
    let (is_packaged, copy) = (packaged_driver(root).is_some(), root.join(COPY));
    let registration = (!is_packaged).then(|| root.join(REGISTRATION));
    let mut report = String::new();
    for path in registration.into_iter().chain([copy]) {
        match if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
            Ok(()) => report += &format!("removed `{}`\n", path.display()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(cannot("remove", &path, &cause)),
        }
    }
    if is_packaged {
        return terminal::print(&report).and(Err(left_to_the_package()));
    }
    terminal::print(if report.is_empty() { "Sluice is not registered\n" } else { &report })
}

/// The text that registers the driver in `directory`.
fn naming(directory: &str) -> String {
    format!("/{directory}/{LIBRARY_NAME}\n")
}

/// The Debian package's driver, if that is the registered one.
fn packaged_driver(root: &Path) -> Option<PathBuf> {
    fs::read_to_string(root.join(REGISTRATION)).ok().filter(|text| *text == naming(PACKAGE))?;
    root.join(PACKAGE).join(LIBRARY_NAME).canonicalize().ok()
}

fn left_to_the_package() -> Failure {
    Failure::new("the `sluice` package has registered its driver; `sudo dpkg -r sluice` removes it")
}

/// Writes by a rename, so that no program sees half a file, and a running program keeps the old
/// file.
fn replace(path: &Path, mut contents: impl Read, access: Public) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
    create_public_directory(directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    io::copy(&mut contents, file.as_file_mut())?;
    make_public(file.as_file(), access)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn cannot(verb: &str, path: &Path, cause: &io::Error) -> Failure {
    let path = path.display();
    match std::env::current_exe() {
        // The whole path, since `sudo` has a `PATH` of its own.
        Ok(command) if cause.kind() == ErrorKind::PermissionDenied => Failure::new(format!(
            "cannot {verb} `{path}`: permission denied; run `{}` as root, with `sudo`",
            command.display()
        )),
        _ => Failure::new(format!("cannot {verb} `{path}`: {cause}")),
    }
}
