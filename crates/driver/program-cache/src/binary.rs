//! The program binary that applications store: what `CL_PROGRAM_BINARIES` gives.
//!
//! It holds a header, the build options, LLVM bitcode, perhaps native code, and a checksum. Format
//! 1 is described in `docs/programs.md`, and every later release must load it. The exception is the
//! native section, which is decoded only if the installed compiler is the one that made it. A
//! compiler's *identity* is a 32-byte hash that tells one build of it from another.
//!
//! A `Target` is the processor that code is compiled for, and an `Executable` is that code with a
//! description of its kernels.

use sluice_abi::compile::Target;
use sluice_abi::program::Executable;

use crate::checksum;

const MAGIC: &[u8; 8] = b"SLUICEPB";
const VERSION: u32 = 1;

/// How far a program has been built. The values are those of `cl_program_binary_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Compiled, but not linked.
    Object = 1,
    /// Linked with `-create-library`.
    Library = 2,
    /// Ready to run.
    Executable = 4,
}

/// A compiled program that any device and any later release can build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub(crate) kind: Kind,
    /// As the application gave them.
    pub(crate) options: Vec<u8>,
    pub(crate) bitcode: Vec<u8>,
    /// Empty, or a compiler's identity and then its encoding of a target and an executable.
    pub(crate) native: Vec<u8>,
}

/// Why bytes are not a program binary. The API reports each as `CL_INVALID_BINARY`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    /// It is another vendor's, or no binary at all.
    #[error("the program binary was not made by Sluice")]
    Foreign,
    /// A later release made it.
    #[error("the program binary has format {0}, which this release of Sluice cannot read")]
    Version(u32),
    /// It has changed since it was made.
    #[error("the program binary is truncated or damaged")]
    Damaged,
}

impl Binary {
    /// How far it has been built.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The program as LLVM IR that suits every device.
    pub fn bitcode(&self) -> &[u8] {
        &self.bitcode
    }

    /// The bytes for `CL_PROGRAM_BINARIES`.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend((self.kind as u32).to_le_bytes());
        for section in [&self.options, &self.bitcode, &self.native] {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
        }
        checksum::append(bytes)
    }

    /// Reads what [`encode`](Self::encode) wrote, in this release or an earlier one.
    pub fn decode(bytes: &[u8]) -> Result<Self, BinaryError> {
        let mut rest = bytes.strip_prefix(MAGIC).ok_or(BinaryError::Foreign)?;
        match take(&mut rest).map(u32::from_le_bytes) {
            Some(VERSION) => Self::decode_format_1(bytes).ok_or(BinaryError::Damaged),
            Some(version) => Err(BinaryError::Version(version)),
            None => Err(BinaryError::Damaged),
        }
    }

    fn decode_format_1(bytes: &[u8]) -> Option<Self> {
        let mut rest = checksum::verify(bytes)?.get(MAGIC.len() + size_of_val(&VERSION)..)?;
        let code = u32::from_le_bytes(take(&mut rest)?);
        let kinds = [Kind::Object, Kind::Library, Kind::Executable];
        let kind = kinds.into_iter().find(|&kind| kind as u32 == code)?;
        let mut section = || {
            let length = usize::try_from(u64::from_le_bytes(take(&mut rest)?)).ok()?;
            rest.split_off(..length).map(<[u8]>::to_vec)
        };
        let binary = Self { kind, options: section()?, bitcode: section()?, native: section()? };
        rest.is_empty().then_some(binary)
    }

    /// The native section for an executable.
    pub(crate) fn native_section(by: &[u8; 32], target: &Target, code: &Executable) -> Vec<u8> {
        // An empty section is valid, and costs only a rebuild.
        postcard::to_extend(&(target, code), by.to_vec()).unwrap_or_default()
    }

    /// The native code, if the compiler with this identity made it for `target`.
    pub fn native_code(&self, compiler: &[u8; 32], target: &Target) -> Option<Executable> {
        let encoded = self.native.strip_prefix(compiler)?;
        let (made_for, executable): (Target, Executable) = postcard::from_bytes(encoded).ok()?;
        (made_for == *target).then_some(executable)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
