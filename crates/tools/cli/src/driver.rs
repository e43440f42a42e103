//! Finds the OpenCL driver (the ICD, a shared library) that was built or packaged with this
//! command.

use std::path::PathBuf;

use crate::failure::Failure;

pub const LIBRARY_NAME: &str = "libsluice_icd.so";

/// The library's absolute path: beside the command in a build, or under `lib` in a package.
pub fn find() -> Result<PathBuf, Failure> {
    let command = std::env::current_exe()
        .map_err(|cause| Failure::new(format!("cannot find the `sluice` command: {cause}")))?;
    let beside = command.with_file_name(LIBRARY_NAME);
    let bundled = command.with_file_name("../lib/sluice").join(LIBRARY_NAME);
    beside.canonicalize().or_else(|_| bundled.canonicalize()).map_err(|_| {
        Failure::new(format!(
            "the driver is at neither `{}` nor `{}`; run `cargo build --release`, or unpack the \
             whole bundle",
            beside.display(),
            bundled.display(),
        ))
    })
}
