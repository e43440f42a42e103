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

/// What the linker makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linked {
    /// The shared object.
    pub code: Vec<u8>,
    /// Each place, counted from where it is loaded, to whose 8 bytes the address of a foreign
    /// symbol must then be added, and that symbol.
    pub references: Vec<(u64, String)>,
}

/// Makes a shared object that exports the global symbols of `objects`, unless they are hidden. An
/// undefined symbol that starts with `foreign_prefix` is *foreign*, and is left to the caller.
pub fn link(objects: &[Vec<u8>], foreign_prefix: &str) -> Result<Linked> {
    let files = objects.iter().map(|object| image::File::parse(&object[..]).map_err(malformed));
    let files = files.collect::<Result<Vec<_>>>()?;
    let image = image::Image::load(&files, foreign_prefix)?;
    let code = write::elf(&image, &debug::sections(&files, &image)?).map_err(malformed)?;
    Ok(Linked { code, references: image.references })
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error(format!("cannot link the generated code: {cause}"))
}
