//! Tells one build of the compiler program from another, without starting it, for the cache's keys.
//!
//! The linker has already hashed each ELF file into its build id, which survives copying and
//! stripping. A compiler's identity is its own id, and those of the LLVM libraries that it loads.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use elf::endian::LittleEndian;
use elf::note::Note;
use sluice_abi::compile::RELEASE;
use sluice_os::library;

type Elf = ElfStream<LittleEndian, File>;

/// Changes whenever the compiler's output could.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity(pub [u8; 32]);

impl Identity {
    pub(crate) fn of(compiler: &Path) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        // `RELEASE` is the version of this library. After an upgrade, a program that is still
        // running must not take the new release's code.
        hasher.update(RELEASE.as_bytes());
        let elf = add_file(&mut hasher, compiler)?;
        for library in elf.and_then(|elf| llvm_libraries(elf, compiler)).unwrap_or_default() {
            add_file(&mut hasher, &library)?;
        }
        Ok(Self(hasher.finalize().into()))
    }

    /// The cache's key for what this compiler makes of `request`.
    pub(crate) fn key(&self, request: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.0, request)
    }
}

/// Hashes a file's build id, or the whole of one that has none. Gives it back if it is ELF.
fn add_file(hasher: &mut blake3::Hasher, path: &Path) -> io::Result<Option<Elf>> {
    let mut elf = Elf::open_stream(File::open(path)?).ok();
    match elf.as_mut().and_then(build_id) {
        Some(id) => hasher.update(&id),
        None => hasher.update_reader(File::open(path)?)?,
    };
    Ok(elf)
}

fn build_id(elf: &mut Elf) -> Option<Vec<u8>> {
    let section = *elf.section_header_by_name(".note.gnu.build-id").ok()??;
    elf.section_data_as_notes(&section).ok()?.find_map(|note| match note {
        Note::GnuBuildId(id) => Some(id.0.to_vec()),
        _ => None,
    })
}

/// The shared libraries of the LLVM project that `program` loads.
fn llvm_libraries(mut elf: Elf, program: &Path) -> Option<Vec<PathBuf>> {
    let entries: Vec<_> = elf.dynamic().ok()??.iter().collect();
    let section = *elf.section_header_by_name(".dynstr").ok()??;
    let strings = elf.section_data_as_strtab(&section).ok()?;
    let tagged = |tag| {
        let entries = entries.iter().filter(move |entry| entry.d_tag == tag);
        entries.filter_map(|entry| strings.get(entry.d_val() as usize).ok())
    };

    let origin = program.parent()?.to_string_lossy();
    let directories: Vec<_> = (tagged(DT_RPATH).chain(tagged(DT_RUNPATH)))
        .flat_map(|list| list.split(':'))
        .chain(library::SYSTEM_DIRECTORIES)
        .map(|directory| PathBuf::from(directory.replace("$ORIGIN", &origin)))
        .collect();
    let find = |name| directories.iter().map(|it| it.join(name)).find(|path| path.exists());
    let is_llvm =
        |name: &&str| ["libLLVM", "libclang", "liblld"].iter().any(|it| name.starts_with(it));
    Some(tagged(DT_NEEDED).filter(is_llvm).filter_map(find).collect())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn it_survives_moving_and_stripping_but_not_a_new_compiler_or_llvm() {
        let directory = tempfile::tempdir().unwrap();
        let after = |script: &str, compiler: &str| {
            let mut shell = Command::new("sh");
            assert!(
                shell.args(["-ec", script]).current_dir(&directory).status().unwrap().success()
            );
            Identity::of(&directory.path().join(compiler)).unwrap()
        };
        let llvm = |release: u32| {
            format!("echo 'int v = {release};' | cc -xc - -shared -Wl,--build-id -o a/libLLVM.so")
        };
        let compiler = |release: u32| {
            format!(
                "echo 'extern int v; int main() {{ return v + {release}; }}' |
                 cc -xc - -La -lLLVM '-Wl,--build-id,-rpath,$ORIGIN' -o a/compiler"
            )
        };

        let first = after(&format!("mkdir a; {}; {}", llvm(1), compiler(1)), "a/compiler");
        assert_eq!(after("cp -r a b; strip b/*", "b/compiler"), first);
        let with_new_llvm = after(&llvm(2), "a/compiler");
        assert_ne!(with_new_llvm, first);
        assert_ne!(after(&compiler(2), "a/compiler"), with_new_llvm);
    }
}
