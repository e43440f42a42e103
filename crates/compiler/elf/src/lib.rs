//! Links x86-64 object files into an ELF shared object, so that no system linker is needed.
//!
//! The job is small because the input is simple: position-independent code from Sluice's CPU back
//! end, which imports nothing but `memcpy`, `memmove` and `memset`. The result keeps its symbols,
//! unwind tables and DWARF, so `gdb` and `perf` can name what runs in it.

mod debug;
mod image;
mod write;

/// Why the objects cannot be linked, as a message for the build log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of linking.
pub type Result<T> = std::result::Result<T, Error>;

/// Makes a shared object that exports the global symbols of `objects`, unless they are hidden.
pub fn link(objects: &[Vec<u8>]) -> Result<Vec<u8>> {
    let files = objects.iter().map(|object| image::File::parse(&object[..]).map_err(malformed));
    let files = files.collect::<Result<Vec<_>>>()?;
    let image = image::Image::load(&files)?;
    write::elf(&image, &debug::sections(&files, &image)?).map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error(format!("cannot link the generated code: {cause}"))
}
