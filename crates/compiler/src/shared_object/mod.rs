//! Links one x86-64 object file into an ELF shared object, so that no system linker is needed.
//!
//! The job is small because the input is: one position-independent object from our own back end,
//! which imports nothing but `memcpy`, `memmove` and `memset`. The result keeps its symbols,
//! unwind tables and DWARF, so `gdb` and `perf` can name what runs in it.

mod debug;
mod image;
mod write;

use crate::{Error, Result};

/// Makes a shared object that exports the global symbols of `object`.
pub fn link(object: &[u8]) -> Result<Vec<u8>> {
    let file = image::File::parse(object).map_err(malformed)?;
    let image = image::Image::load(&file)?;
    write::elf(&image, &debug::sections(&file, &image)?).map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot link the generated code: {cause}"))
}
