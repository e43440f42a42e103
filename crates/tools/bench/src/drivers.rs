//! Finds the OpenCL drivers that Sluice is to be compared with, its *peers*, and their devices.
//!
//! Each measurement is taken by a *worker* process that is shown one driver alone, so that none
//! pays for starting another or shares its crash. That is why the loader's registry of `.icd` files
//! is read here, and not left to the loader.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use sluice_os::file::os_string;

use crate::device::{Device, Kind};
use crate::worker;

const REGISTRY: &str = "/etc/OpenCL/vendors";

/// Gives a list for each kind of device (CPU or GPU) that Sluice has and the user wants. It holds
/// Sluice's device, and then the peers'. `sluice` is the path of Sluice's driver, and `peers` are
/// the drivers that the user has named beside the installed ones.
pub fn find_devices(
    sluice: &Path,
    peers: &[PathBuf],
    kind: Option<Kind>,
    time_limit: Duration,
) -> Result<Vec<Vec<Device>>> {
    let mut libraries = vec![sluice.to_owned()];
    // An installed Sluice is no peer. Another build of it that the user names is.
    let mut others = installed(sluice);
    let installed = others.clone();
    for peer in peers {
        let named = libraries_at(peer).and_then(|named| {
            ensure!(!named.is_empty(), "it has no `.icd` file");
            Ok(named)
        });
        others.extend(named.with_context(|| format!("cannot use `{}`", peer.display()))?);
    }
    for library in others {
        if !libraries.contains(&library) {
            libraries.push(library);
        }
    }

    let kinds = kind.map_or(Kind::ALL.to_vec(), |kind| vec![kind]);
    let mut lists: Vec<Vec<Device>> = Vec::new();
    for library in libraries {
        let is_sluice = library == sluice;
        let found = match worker::describe(&library, &kinds, time_limit) {
            Ok(found) => found,
            Err(why) if is_sluice => bail!("cannot start Sluice: {why}"),
            Err(why) => {
                // A closed standard error must not cost the measurements.
                let _ =
                    writeln!(io::stderr(), "sluice: leaving out `{}`: {why}", library.display());
                continue;
            }
        };
        for (place, description) in found {
            let mut device = Device {
                label: String::new(),
                library: library.clone(),
                place,
                description,
                tool: None,
            };
            let list = lists.iter_mut().find(|list| list[0].place.kind == place.kind);
            device.label =
                label(&device.description.platform, list.as_deref().map_or(&[], |it| it));
            match list {
                // One driver may be installed under two names, such as its library's and a link's.
                Some(list)
                    if installed.contains(&library)
                        && list.iter().any(|known| known.description == device.description) => {}
                Some(list) => list.push(device),
                None if is_sluice => lists.push(vec![device]),
                None => {}
            }
        }
        ensure!(!lists.is_empty(), "Sluice has no such device here; `sluice info` says why");
    }
    Ok(lists)
}

/// The libraries that either common ICD loader (ocl-icd, or that of Khronos) would open, bar any
/// build of `sluice`.
pub fn installed(sluice: &Path) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let registry = variable("OCL_ICD_VENDORS").unwrap_or(REGISTRY.into());
    let mut libraries = libraries_at(registry.as_ref()).unwrap_or_default();
    if let Some(list) = variable("OCL_ICD_FILENAMES") {
        libraries.extend(env::split_paths(&list).map(resolved));
    }
    libraries.retain(|library| library.file_name() != sluice.file_name());
    libraries
}

/// The libraries that a directory of `.icd` files, one such file, or a library's own path names.
fn libraries_at(path: &Path) -> Result<Vec<PathBuf>> {
    let is_icd = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
    let named_in = |file: &Path| -> Result<PathBuf> {
        Ok(resolved(os_string(fs::read(file)?.trim_ascii().to_vec()).into()))
    };
    if path.is_dir() {
        let mut files: Vec<_> = fs::read_dir(path)?.flatten().map(|entry| entry.path()).collect();
        files.sort();
        Ok(files.iter().filter(|file| is_icd(file)).flat_map(|file| named_in(file)).collect())
    } else if is_icd(path) {
        Ok(vec![named_in(path)?])
    } else {
        Ok(vec![path.canonicalize()?])
    }
}

/// One spelling for each library. A bare name is left for the dynamic linker to find.
fn resolved(library: PathBuf) -> PathBuf {
    if library.is_absolute() { library.canonicalize().unwrap_or(library) } else { library }
}

/// A short name for a device of `platform`, with a number if an `earlier` device has that name.
fn label(platform: &str, earlier: &[Device]) -> String {
    let short = match platform {
        "Portable Computing Language" => "PoCL",
        _ => platform.split([' ', '(']).find(|word| !word.is_empty()).unwrap_or("Unnamed"),
    };
    let numbered = (2..).map(|number| format!("{short} {number}"));
    let mut labels = std::iter::once(short.to_owned()).chain(numbered);
    labels.find(|label| earlier.iter().all(|it| it.label != *label)).expect("numbers do not end")
}
