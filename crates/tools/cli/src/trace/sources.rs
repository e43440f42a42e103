//! `sluice trace --save-sources`: writes the source of each program that was built to `NAME.cl`,
//! and its options to `NAME.options`, where `sluice build` finds them. Embedded headers go in the
//! folder `NAME.headers`.
//!
//! A name is that of the program's slowest kernel, and then a hash of what is saved. So the ranks
//! of an MPI job, and later runs, can share one folder.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use sluice_os::file::os_string;
use sluice_program_cache::{join_words, split_words};
use sluice_timeline::{Kernel, Process, Source};

use crate::build::OPTIONS_EXTENSION;
use crate::failure::Failure;
use crate::output::{cannot_write, require_writable};
use crate::terminal::say;

/// How many characters of a kernel's name, and of the hash, go into a file's name.
const NAME_LENGTH: usize = 60;
const HASH_LENGTH: usize = 8;

/// Makes `folder`, and fails if files could not be written there.
pub fn prepare(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder).map_err(|cause| cannot_write(folder, &cause))?;
    require_writable(&folder.join(format!("sluice-{}", std::process::id())))
}

/// Saves all that `processes` built from source, and tells `kernels` where theirs is. Returns how
/// many programs were saved.
pub fn save(
    folder: &Path,
    processes: &[Process],
    kernels: &mut [Kernel],
) -> Result<usize, Failure> {
    let mut paths: HashMap<&Source, Option<PathBuf>> = HashMap::new();
    let programs = processes.iter().flat_map(Process::programs);
    paths.extend(programs.filter_map(|program| Some((program.source()?, None))));
    // The slowest kernel comes first, and so names its program.
    for Kernel { name, program, sources, .. } in kernels {
        let pieces = program.iter().flat_map(|program| program.pieces());
        for source in pieces.filter_map(|piece| piece.source()) {
            let Some((&source, known)) = paths.get_key_value(source) else { continue };
            let path = known.clone().map_or_else(|| write(folder, name, source), Ok)?;
            sources.push(path.display().to_string());
            paths.insert(source, Some(path));
        }
    }
    for (source, _) in paths.iter().filter(|(_, path)| path.is_none()) {
        write(folder, "program", source)?;
    }
    Ok(paths.len())
}

/// Returns the path of the file that has the text.
fn write(folder: &Path, kernel: &str, source: &Source) -> Result<PathBuf, Failure> {
    let mut options = option_words(source);
    let stem = stem(kernel, source, &options);
    let put = |path: &Path, bytes: &[u8]| {
        let written = fs::create_dir_all(path.parent().unwrap_or(folder));
        written.and_then(|()| fs::write(path, bytes)).map_err(|cause| cannot_write(path, &cause))
    };
    let headers = format!("{stem}.headers");
    for (name, text) in &source.headers {
        if stays_inside(name) {
            put(&folder.join(&headers).join(name), text)?;
        } else {
            let name = sluice_text::printable(&name.to_string_lossy());
            say(&format!("sluice: the header `{name}` is not saved: it is outside the folder\n"));
        }
    }
    if !source.headers.is_empty() {
        options.insert(0, format!("-I{headers}").into());
    }
    let path = folder.join(format!("{stem}.cl"));
    put(&path, &source.text)?;
    put(&path.with_extension(OPTIONS_EXTENSION), &[&join_words(&options)[..], b"\n"].concat())?;
    Ok(path)
}

/// The options, made to mean the same in any working directory.
fn option_words(Source { text, options, directory, .. }: &Source) -> Vec<Vec<u8>> {
    let absolute = |path: &[u8]| {
        directory.join(os_string(path.to_vec())).into_os_string().into_encoded_bytes()
    };
    // Options with an open quote are kept as one word, which fails the build as they did.
    let mut given = split_words(options).unwrap_or_else(|| vec![options.clone()]).into_iter();
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match word.strip_prefix(b"-I") {
            Some([]) => {
                words.extend([word].into_iter().chain(given.next().map(|it| absolute(&it))))
            }
            Some(path) => words.push([b"-I", &absolute(path)[..]].concat()),
            None => words.push(word),
        }
    }
    // Drivers also look for headers in the working directory.
    if text.windows(b"include".len()).any(|window| window == b"include") {
        words.push([b"-I", directory.as_os_str().as_encoded_bytes()].concat());
    }
    words
}

/// A name that needs no quoting in any shell or file system, whatever the kernel is called.
fn stem(kernel: &str, source: &Source, options: &[Vec<u8>]) -> String {
    let (mut hasher, options) = (blake3::Hasher::new(), join_words(options));
    let headers = source.headers.iter().flat_map(|(name, text)| [name.as_encoded_bytes(), text]);
    for part in [&source.text, &options[..]].into_iter().chain(headers) {
        hasher.update(blake3::hash(part).as_bytes());
    }
    let plain = kernel.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' });
    let name = String::from_iter(plain.take(NAME_LENGTH));
    format!("{name}-{}", &hasher.finalize().to_hex()[..HASH_LENGTH])
}

/// Whether `name`, as a path from some folder, is that of a file inside it.
fn stays_inside(name: &OsStr) -> bool {
    let is_inward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    Path::new(name).components().all(is_inward) && Path::new(name).file_name().is_some()
}
