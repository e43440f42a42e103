//! Links the DWARF sections, which debuggers read from the file and the loader ignores:
//! concatenates those of one name, and applies their relocations.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use super::image::{File, Image, all_sections};
use super::malformed;
use crate::Result;

pub struct DebugSection<'a> {
    pub name: &'a [u8],
    pub bytes: Vec<u8>,
}

/// The DWARF sections of `files`, joined by name, for the addresses that code has in `image`, the
/// linked program as it will lie in memory.
pub fn sections<'a>(files: &[File<'a>], image: &Image) -> Result<Vec<DebugSection<'a>>> {
    let (mut joined, mut places) = (Vec::<DebugSection>::new(), HashMap::new());
    for (id, section) in all_sections(files) {
        let name = section.name_bytes().map_err(malformed)?;
        if name.starts_with(b".debug_") {
            let index = joined.iter().position(|it| it.name == name).unwrap_or_else(|| {
                joined.push(DebugSection { name, bytes: Vec::new() });
                joined.len() - 1
            });
            places.insert(id, (index, joined[index].bytes.len() as u64));
            joined[index].bytes.extend_from_slice(section.data().map_err(malformed)?);
        }
    }
    // DWARF names a place in DWARF by its offset in the section, and any other by its address.
    let start_of = |id| places.get(&id).map(|&(_, offset)| offset).or(image.start_of(id));
    for (id @ (number, _), section) in all_sections(files) {
        let Some(&(index, start)) = places.get(&id) else { continue };
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationKind::Absolute) =
                (relocation.target(), relocation.kind())
            else {
                return Err(malformed("a relocation in DWARF is not to an address"));
            };
            let symbol = files[number].symbol_by_index(symbol).map_err(malformed)?;
            let base = symbol.section_index().and_then(|section| start_of((number, section)));
            let base = base.ok_or_else(|| malformed("DWARF names an undefined symbol"))?;
            let value = (base + symbol.address()).wrapping_add_signed(relocation.addend());
            let size = usize::from(relocation.size() / 8);
            let place = &mut joined[index].bytes[(start + offset) as usize..][..size];
            place.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    Ok(joined)
}
