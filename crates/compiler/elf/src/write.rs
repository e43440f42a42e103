//! Writes a linked program as an ELF shared object. Its *image* is its sections as they will lie in
//! memory, and a *fixup* is a dynamic relocation.
//!
//! The file holds the headers, the image at offsets equal to its addresses, the loader's tables,
//! and then the DWARF and symbols for debuggers. In memory the tables come after `.bss`.
//!
//! A `Part` is one of the image's five sections, in the order of their names in `add_names`.
//! `IMPORTS` names the functions of the C library that the code may call.

use std::ops::Range;

use object::Endianness;
use object::elf::{self, ProgramFlags, ProgramType, SymbolInfo};
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, Sym, Writer};
use object::write::{Result, StringId};

use super::debug::DebugSection;
use super::image::{Fixup, IMPORTS, Image, Part, Symbol};

const SEGMENTS: u32 = 6;
const DYNAMIC_ENTRIES: usize = 10;
/// The size of both a symbol and a relocation.
const ENTRY_BYTES: u64 = 24;

/// The names that the file mentions.
struct Names {
    parts: [StringId; 5],
    relocations: StringId,
    debug: Vec<StringId>,
    libc: StringId,
    /// The imports, then the exports.
    dynamic: Vec<StringId>,
    symbols: Vec<StringId>,
}

/// The file offsets of the loader's tables.
struct Tables {
    hash: u64,
    symbols: u64,
    strings: u64,
    relocations: u64,
    dynamic: u64,
    end: u64,
    /// What to add to an offset to get its address.
    shift: u64,
}

struct Output<'a> {
    image: &'a Image<'a>,
    debug: &'a [DebugSection<'a>],
    exports: &'a [Symbol<'a>],
    writer: Writer<'a>,
}

pub fn elf(image: &Image, debug: &[DebugSection]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let exports = &image.symbols[image.symbols.partition_point(|symbol| !symbol.is_exported)..];
    let writer = Writer::new(Endianness::Little, true, &mut bytes);
    let mut output = Output { image, debug, exports, writer };
    let names = output.add_names();
    let tables = output.reserve()?;
    output.write_headers(&tables)?;
    output.writer.write(&image.bytes[output.writer.len() as usize..]);
    output.write_tables(&names, &tables)?;
    debug.iter().for_each(|section| output.writer.write(&section.bytes));
    output.write_symbols(&names);
    output.write_sections(&names, &tables);
    Ok(bytes)
}

impl<'a> Output<'a> {
    fn dynamic_names(&self) -> Vec<&'a [u8]> {
        let exports = self.exports.iter().map(|symbol| symbol.name);
        IMPORTS.map(str::as_bytes).into_iter().chain(exports).collect()
    }

    fn add_names(&mut self) -> Names {
        let (dynamic, writer) = (self.dynamic_names().into_iter(), &mut self.writer);
        let parts = [".rodata", ".eh_frame", ".text", ".data", ".bss"];
        Names {
            parts: parts.map(|name| writer.add_section_name(name.as_bytes())),
            relocations: writer.add_section_name(b".rela.dyn"),
            debug: self.debug.iter().map(|each| writer.add_section_name(each.name)).collect(),
            libc: writer.add_dynamic_string(b"libc.so.6"),
            dynamic: dynamic.map(|name| writer.add_dynamic_string(name)).collect(),
            symbols: self.image.symbols.iter().map(|each| writer.add_string(each.name)).collect(),
        }
    }

    /// Plans the file, in the order in which it is then written.
    fn reserve(&mut self) -> Result<Tables> {
        let (image, writer) = (self.image, &mut self.writer);
        writer.reserve_null_section_index();
        for _ in Part::ALL {
            writer.reserve_section_index();
        }
        writer.reserve_hash_section_index();
        writer.reserve_dynsym_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_section_index();
        writer.reserve_dynamic_section_index();
        for _ in self.debug {
            writer.reserve_section_index();
        }
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_dynamic_symbol_index();
        for _ in 0..IMPORTS.len() + self.exports.len() {
            writer.reserve_dynamic_symbol_index();
        }
        writer.reserve_null_symbol_index();
        for _ in &image.symbols {
            writer.reserve_symbol_index(None);
        }

        writer.reserve_file_header();
        writer.reserve_program_headers(SEGMENTS);
        writer.reserve_until(image.bytes.len() as u64);
        let count = writer.dynamic_symbol_count();
        let tables = Tables {
            hash: writer.reserve_hash(count, count),
            symbols: writer.reserve_dynsym(),
            strings: writer.reserve_dynstr()?,
            relocations: writer.reserve_relocations(image.fixups.len(), true),
            dynamic: writer.reserve_dynamic(DYNAMIC_ENTRIES),
            end: writer.reserved_len(),
            shift: image.parts[Part::Zeroes as usize].end.next_multiple_of(image.align),
        };
        writer.reserve(self.debug.iter().map(|section| section.bytes.len() as u64).sum(), 1);
        writer.reserve_symtab();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(tables)
    }

    fn write_headers(&mut self, tables: &Tables) -> Result<()> {
        self.writer.write_file_header(&FileHeader {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_type: elf::ET_DYN,
            e_machine: elf::EM_X86_64,
            e_entry: 0,
            e_flags: Default::default(),
        })?;
        self.writer.write_align_program_headers();
        let [_, unwind, code, data, zeroes] = self.image.parts.clone();
        let (read, write) = (elf::PF_R, elf::PF_R | elf::PF_W);
        let segment = |p_type: ProgramType, p_flags: ProgramFlags, file: Range<u64>, shift: u64| {
            let (address, size) = (file.start + shift, file.end - file.start);
            ProgramHeader {
                p_type,
                p_flags,
                p_offset: file.start,
                p_vaddr: address,
                p_paddr: address,
                p_filesz: size,
                p_memsz: size,
                p_align: if p_type == elf::PT_LOAD { self.image.align } else { 8 },
            }
        };
        let data_bytes = zeroes.end - data.start;
        let segments: [_; SEGMENTS as usize] = [
            segment(elf::PT_LOAD, read, 0..unwind.end, 0),
            segment(elf::PT_LOAD, read | elf::PF_X, code, 0),
            ProgramHeader { p_memsz: data_bytes, ..segment(elf::PT_LOAD, write, data, 0) },
            segment(elf::PT_LOAD, write, tables.hash..tables.end, tables.shift),
            segment(elf::PT_DYNAMIC, write, tables.dynamic..tables.end, tables.shift),
            // Without this, loading would make every thread's stack executable.
            segment(elf::PT_GNU_STACK, write, 0..0, 0),
        ];
        segments.iter().for_each(|segment| self.writer.write_program_header(segment));
        Ok(())
    }

    fn write_tables(&mut self, names: &Names, tables: &Tables) -> Result<()> {
        let hashes: Vec<_> = self.dynamic_names().into_iter().map(elf::hash).collect();
        let (image, writer) = (self.image, &mut self.writer);
        let count = writer.dynamic_symbol_count();
        writer.write_hash(count, count, |index| Some(hashes[index.checked_sub(1)? as usize]));

        writer.write_null_dynamic_symbol();
        for (index, &name) in names.dynamic.iter().enumerate() {
            let export = index.checked_sub(IMPORTS.len()).map(|index| &self.exports[index]);
            writer.write_dynamic_symbol(&entry(writer.dynamic_string_offset(Some(name)), export));
        }
        writer.write_dynstr();

        writer.write_align_relocation();
        for &(r_offset, fixup) in &image.fixups {
            let (r_type, r_sym, r_addend) = match fixup {
                Fixup::Address(address) => (elf::R_X86_64_RELATIVE, 0, address as i64),
                Fixup::Import(index) => (elf::R_X86_64_GLOB_DAT, index as u32 + 1, 0),
            };
            writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
        }

        writer.write_align_dynamic();
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_NEEDED, writer.dynamic_string_offset(Some(names.libc)).into()),
            (elf::DT_HASH, tables.hash + tables.shift),
            (elf::DT_SYMTAB, tables.symbols + tables.shift),
            (elf::DT_SYMENT, ENTRY_BYTES),
            (elf::DT_STRTAB, tables.strings + tables.shift),
            (elf::DT_STRSZ, writer.dynstr_len().into()),
            (elf::DT_RELA, tables.relocations + tables.shift),
            (elf::DT_RELASZ, ENTRY_BYTES * image.fixups.len() as u64),
            (elf::DT_RELAENT, ENTRY_BYTES),
            (elf::DT_NULL, 0),
        ];
        entries.into_iter().try_for_each(|(tag, value)| writer.write_dynamic(tag, value))
    }

    fn write_symbols(&mut self, names: &Names) {
        let writer = &mut self.writer;
        writer.write_null_symbol();
        for (symbol, &name) in self.image.symbols.iter().zip(&names.symbols) {
            writer.write_symbol(&entry(writer.string_offset(Some(name)), Some(symbol)));
        }
        writer.write_strtab();
        writer.write_shstrtab();
    }

    fn write_sections(&mut self, names: &Names, tables: &Tables) {
        let (image, writer) = (self.image, &mut self.writer);
        writer.write_null_section_header();
        for part in Part::ALL {
            let range = &image.parts[part as usize];
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(names.parts[part as usize])),
                sh_type: if part == Part::Zeroes { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
                sh_flags: match part {
                    Part::Constants | Part::Unwind => elf::SHF_ALLOC,
                    Part::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                    Part::Data | Part::Zeroes => elf::SHF_ALLOC | elf::SHF_WRITE,
                },
                sh_addr: range.start,
                sh_offset: range.start,
                sh_size: range.end - range.start,
                sh_addralign: 8,
                ..SectionHeader::default()
            });
        }
        writer.write_hash_section_header(tables.hash + tables.shift);
        writer.write_dynsym_section_header(tables.symbols + tables.shift, 1);
        writer.write_dynstr_section_header(tables.strings + tables.shift);
        let sh_link = writer.dynsym_index().0;
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(names.relocations)),
            sh_type: elf::SHT_RELA,
            sh_flags: elf::SHF_ALLOC,
            sh_addr: tables.relocations + tables.shift,
            sh_offset: tables.relocations,
            sh_size: ENTRY_BYTES * image.fixups.len() as u64,
            sh_link,
            sh_info: 0,
            sh_addralign: 8,
            sh_entsize: ENTRY_BYTES,
        });
        writer.write_dynamic_section_header(tables.dynamic + tables.shift);
        let mut sh_offset = tables.end;
        for (section, &name) in self.debug.iter().zip(&names.debug) {
            let sh_size = section.bytes.len() as u64;
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_PROGBITS,
                sh_offset,
                sh_size,
                sh_addralign: 1,
                ..SectionHeader::default()
            });
            sh_offset += sh_size;
        }
        writer.write_symtab_section_header((1 + image.symbols.len() - self.exports.len()) as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

/// The table entry for a symbol, or with `None` for an import.
fn entry(st_name: u32, symbol: Option<&Symbol>) -> Sym {
    let is_local = symbol.is_some_and(|symbol| !symbol.is_exported);
    let is_data = symbol.is_some_and(|symbol| symbol.part != Part::Code);
    Sym {
        section: symbol.map(|symbol| symbol.part as u32 + 1),
        st_name,
        st_info: SymbolInfo::new(
            if is_local { elf::STB_LOCAL } else { elf::STB_GLOBAL },
            if is_data { elf::STT_OBJECT } else { elf::STT_FUNC },
        ),
        st_other: Default::default(),
        st_shndx: elf::SHN_UNDEF,
        st_value: symbol.map_or(0, |symbol| symbol.address),
        st_size: symbol.map_or(0, |symbol| symbol.size),
    }
}
