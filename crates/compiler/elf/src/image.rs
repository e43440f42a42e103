//! The core of a small static linker. It lays the objects' sections out as they will lie in memory,
//! the *image*, resolves symbols, and applies relocations. Those that depend on the load address
//! become dynamic relocations.

use std::collections::HashMap;

use object::elf::{self, RelocationType};
use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use object::{RelocationFlags, RelocationTarget, SectionIndex, SymbolIndex, SymbolScope};

use super::malformed;
use crate::{Error, Result};

pub type File<'a> = ElfFile64<'a, LittleEndian>;

/// A section, with the number of its file.
pub type SectionId = (usize, SectionIndex);

/// The sections of all files.
pub fn all_sections<'a, 'f>(
    files: &'f [File<'a>],
) -> impl Iterator<Item = (SectionId, ElfSection64<'a, 'f, LittleEndian>)> {
    files.iter().enumerate().flat_map(|(number, file)| {
        file.sections().map(move |section| ((number, section.index()), section))
    })
}

pub const PAGE: u64 = 4096;
/// The room left for the file's own headers.
const HEADER_BYTES: u64 = 512;

/// What the code may call in the C library.
pub const IMPORTS: [&str; 3] = ["memcpy", "memmove", "memset"];
/// `jmp *slot(%rip)`, with the displacement at byte 2, padded with `int3`.
const STUB: [u8; 8] = [0xff, 0x25, 0, 0, 0, 0, 0xcc, 0xcc];

/// The output's sections, in address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Constants,
    Unwind,
    Code,
    Data,
    Zeroes,
}

impl Part {
    pub const ALL: [Self; 5] =
        [Self::Constants, Self::Unwind, Self::Code, Self::Data, Self::Zeroes];

    fn of(section: &ElfSection64<LittleEndian>) -> Option<Self> {
        let header = section.elf_section_header();
        let has = |flag| header.sh_flags(LittleEndian).contains(flag);
        has(elf::SHF_ALLOC).then(|| match header.sh_type(LittleEndian) {
            elf::SHT_NOBITS => Self::Zeroes,
            _ if has(elf::SHF_EXECINSTR) => Self::Code,
            _ if has(elf::SHF_WRITE) => Self::Data,
            _ if section.name() == Ok(".eh_frame") => Self::Unwind,
            _ => Self::Constants,
        })
    }
}

/// A symbol that one of the objects defines.
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub part: Part,
    pub address: u64,
    pub size: u64,
    pub is_exported: bool,
}

/// A dynamic relocation: what the loader must write at an address.
#[derive(Clone, Copy)]
pub enum Fixup {
    /// Where this address of the image was loaded.
    Address(u64),
    /// The address of one of [`IMPORTS`].
    Import(usize),
}

/// The program as it lies in memory, with addresses counted from the start of the file.
#[derive(Default)]
pub struct Image<'a> {
    /// Everything before [`Part::Zeroes`].
    pub bytes: Vec<u8>,
    /// The addresses of each [`Part`].
    pub parts: [std::ops::Range<u64>; 5],
    /// The largest alignment that anything needs.
    pub align: u64,
    pub symbols: Vec<Symbol<'a>>,
    pub fixups: Vec<(u64, Fixup)>,
    /// As in [`Linked`](crate::Linked).
    pub references: Vec<(u64, String)>,
    sections: HashMap<SectionId, (Part, u64)>,
    /// The addresses of the symbols that one file defines for the others.
    globals: HashMap<&'a [u8], u64>,
    /// The start of the procedure linkage table, which has a stub for each import.
    stubs: u64,
    /// The next free slot in the global offset table.
    next_slot: u64,
    /// The slot that holds each address.
    slots: HashMap<u64, u64>,
    /// The slot for each foreign symbol.
    foreign_slots: HashMap<String, u64>,
}

impl<'a> Image<'a> {
    pub fn load(files: &[File<'a>], foreign_prefix: &str) -> Result<Self> {
        let mut image = Self { align: PAGE, ..Self::default() };
        image.lay_out(files)?;
        image.write_stubs()?;
        for (number, file) in files.iter().enumerate() {
            image.add_symbols(number, file)?;
        }
        // ELF lists local symbols first.
        image.symbols.sort_by_key(|symbol| symbol.is_exported);
        for (id, section) in all_sections(files) {
            let Some(start) = image.start_of(id) else { continue };
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    return Err(malformed("a relocation has no symbol"));
                };
                let name = files[id.0].symbol_by_index(symbol).and_then(|it| it.name());
                match image.address_of(id.0, &files[id.0], symbol) {
                    Ok(address) => image.relocate(start + offset, &relocation, address)?,
                    Err(undefined) => {
                        let foreign = name.ok().filter(|name| name.starts_with(foreign_prefix));
                        image.refer(start + offset, &relocation, foreign.ok_or(undefined)?)?;
                    }
                }
            }
        }
        Ok(image)
    }

    /// The address of a section, if it is loaded.
    pub fn start_of(&self, section: SectionId) -> Option<u64> {
        self.sections.get(&section).map(|&(_, start)| start)
    }

    fn add_symbols(&mut self, number: usize, file: &File<'a>) -> Result<()> {
        for symbol in file.symbols().filter(ObjectSymbol::is_definition) {
            let section = symbol.section_index().and_then(|i| self.sections.get(&(number, i)));
            let Some(&(part, start)) = section else { continue };
            let (name, address) =
                (symbol.name_bytes().map_err(malformed)?, start + symbol.address());
            if symbol.is_global() {
                self.globals.insert(name, address);
            }
            let is_exported = symbol.scope() == SymbolScope::Dynamic;
            self.symbols.push(Symbol { name, part, address, size: symbol.size(), is_exported });
        }
        Ok(())
    }

    fn lay_out(&mut self, files: &[File]) -> Result<()> {
        let mut end = HEADER_BYTES;
        for part in Part::ALL {
            let starts_segment = matches!(part, Part::Code | Part::Data);
            end = end.next_multiple_of(if starts_segment { PAGE } else { 8 });
            let start = end;
            if part == Part::Code {
                self.stubs = end;
                end += (STUB.len() * IMPORTS.len()) as u64;
            } else if part == Part::Data {
                // The global offset table has room for a slot for each import and each symbol.
                self.next_slot = end;
                end += 8
                    * (IMPORTS.len() + files.iter().flat_map(|file| file.symbols()).count()) as u64;
            }
            for (id, section) in all_sections(files).filter(|(_, it)| Part::of(it) == Some(part)) {
                self.align = self.align.max(section.align());
                end = end.next_multiple_of(section.align().max(1));
                self.sections.insert(id, (part, end));
                if part != Part::Zeroes {
                    self.bytes.resize(end as usize, 0);
                    self.bytes.extend_from_slice(section.data().map_err(malformed)?);
                }
                end += section.size();
            }
            if part != Part::Zeroes {
                self.bytes.resize(end as usize, 0);
            }
            self.parts[part as usize] = start..end;
        }
        Ok(())
    }

    fn stub(&self, import: usize) -> u64 {
        self.stubs + (STUB.len() * import) as u64
    }

    fn write_stubs(&mut self) -> Result<()> {
        for import in 0..IMPORTS.len() {
            let (stub, slot) = (self.stub(import), self.add_slot(Fixup::Import(import)));
            self.write(stub, &STUB);
            // The displacement counts from the end of its own four bytes.
            self.write_distance(stub + 2, slot - 4)?;
        }
        Ok(())
    }

    fn take_slot(&mut self) -> u64 {
        self.next_slot += 8;
        self.next_slot - 8
    }

    fn add_slot(&mut self, contents: Fixup) -> u64 {
        let slot = self.take_slot();
        self.fixups.push((slot, contents));
        slot
    }

    fn relocate(&mut self, at: u64, relocation: &object::Relocation, address: u64) -> Result<()> {
        let target = |base: u64| base.wrapping_add_signed(relocation.addend());
        match type_of(relocation)? {
            elf::R_X86_64_64 => self.fixups.push((at, Fixup::Address(target(address)))),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => self.write_distance(at, target(address))?,
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                let known = self.slots.get(&address).copied();
                let slot = known.unwrap_or_else(|| self.add_slot(Fixup::Address(address)));
                self.slots.insert(address, slot);
                self.write_distance(at, target(slot))?;
            }
            RelocationType(other) => return Err(malformed(format!("relocation type {other}"))),
        }
        Ok(())
    }

    /// Applies a relocation as far as that is possible for the foreign symbol `name`.
    fn refer(&mut self, at: u64, relocation: &object::Relocation, name: &str) -> Result<()> {
        match type_of(relocation)? {
            elf::R_X86_64_64 => {
                self.write(at, &relocation.addend().to_le_bytes());
                self.references.push((at, name.into()));
            }
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                let slot = self.foreign_slots.get(name).copied().unwrap_or_else(|| {
                    let slot = self.take_slot();
                    self.foreign_slots.insert(name.into(), slot);
                    self.references.push((slot, name.into()));
                    slot
                });
                self.write_distance(at, slot.wrapping_add_signed(relocation.addend()))?;
            }
            _ => return Err(malformed(format!("`{name}` is used as if it were near"))),
        }
        Ok(())
    }

    fn address_of(&self, number: usize, file: &File, symbol: SymbolIndex) -> Result<u64> {
        let symbol = file.symbol_by_index(symbol).map_err(malformed)?;
        if let Some(start) = symbol.section_index().and_then(|index| self.start_of((number, index)))
        {
            return Ok(start + symbol.address());
        }
        let name = symbol.name().map_err(malformed)?;
        let import = IMPORTS.iter().position(|&import| import == name);
        let global = self.globals.get(name.as_bytes()).copied();
        global.or(import.map(|import| self.stub(import))).ok_or_else(|| {
            Error(format!("the program needs `{name}`, which the CPU device does not have"))
        })
    }

    /// Writes a 32-bit PC-relative displacement.
    fn write_distance(&mut self, at: u64, target: u64) -> Result<()> {
        let distance = i32::try_from(target.wrapping_sub(at) as i64)
            .map_err(|_| Error("the program's variables take more than 2 GiB".into()))?;
        self.write(at, &distance.to_le_bytes());
        Ok(())
    }

    fn write(&mut self, at: u64, bytes: &[u8]) {
        self.bytes[at as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

fn type_of(relocation: &object::Relocation) -> Result<RelocationType> {
    match relocation.flags() {
        RelocationFlags::Elf { r_type } => Ok(r_type),
        _ => Err(malformed("a relocation has no type")),
    }
}
