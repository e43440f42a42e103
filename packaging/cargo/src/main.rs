//! The `sluice` that `cargo install` gives.
//!
//! Cargo installs nothing but programs, and the OpenCL loader needs libraries on disk. So this one
//! carries all of Sluice, unpacks it on first use, and then becomes the real command.

mod builds;
mod places;
mod unpack;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use sluice_os::process;

/// The name and the contents of each file.
static PRODUCTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/products.rs"));

/// Each build unpacks to a directory of its own, so an upgrade disturbs no running program.
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("PRODUCTS_DIGEST"));

/// The real command's status for an error of Sluice's own.
const FAILED: u8 = 125;

fn main() -> ExitCode {
    let mut failures = Vec::new();
    for place in places::candidates() {
        let directory = place.join(BUILD);
        let cause = match prepare(&place, &directory) {
            Ok(()) => process::replace_with(
                Command::new(directory.join("sluice")).args(env::args_os().skip(1)),
            ),
            Err(cause) => cause,
        };
        failures.push(format!("sluice: cannot unpack and run in `{}`: {cause}", place.display()));
    }
    let advice = "sluice: set `XDG_DATA_HOME` to a directory where you may write and run programs";
    // Standard error may be closed, and `eprintln` would then panic.
    let _ = writeln!(io::stderr(), "{}\n{advice}", failures.join("\n"));
    ExitCode::from(FAILED)
}

/// Leaves this build whole in `directory`, and no unused one beside it in `place`.
fn prepare(place: &Path, directory: &Path) -> io::Result<()> {
    // The place must be private to this user, and the build is locked so that no other run deletes
    // it.
    places::claim(place)?;
    builds::keep(directory)?;
    // This comes first, since it may free the room that unpacking needs.
    builds::delete_unused(place, BUILD);
    unpack::all(PRODUCTS, directory)
}
