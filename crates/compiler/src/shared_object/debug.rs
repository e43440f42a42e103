//! The DWARF sections, which debuggers read from the file and the loader ignores.

use object::read::elf::ElfSection64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use super::image::{File, Image};
use super::malformed;
use crate::Result;

pub struct DebugSection<'a> {
    pub name: &'a [u8],
    pub bytes: Vec<u8>,
}

/// The DWARF sections of `file`, for the addresses that its code has in `image`.
pub fn sections<'a>(file: &File<'a>, image: &Image) -> Result<Vec<DebugSection<'a>>> {
    let mut sections = Vec::new();
    for section in file.sections() {
        let name = section.name_bytes().map_err(malformed)?;
        if name.starts_with(b".debug_") {
            sections.push(DebugSection { name, bytes: relocated(file, image, &section)? });
        }
    }
    Ok(sections)
}

fn relocated(file: &File, image: &Image, section: &ElfSection64<LittleEndian>) -> Result<Vec<u8>> {
    let mut bytes = section.data().map_err(malformed)?.to_vec();
    for (offset, relocation) in section.relocations() {
        let (RelocationTarget::Symbol(symbol), RelocationKind::Absolute) =
            (relocation.target(), relocation.kind())
        else {
            return Err(malformed("a relocation in DWARF is not to an address"));
        };
        let symbol = file.symbol_by_index(symbol).map_err(malformed)?;
        // A place in another DWARF section is counted from that section's start.
        let start = symbol.section_index().and_then(|index| image.start_of(index)).unwrap_or(0);
        let value = (start + symbol.address()).wrapping_add_signed(relocation.addend());
        let size = usize::from(relocation.size() / 8);
        bytes[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Ok(bytes)
}
