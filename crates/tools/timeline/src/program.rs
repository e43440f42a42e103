//! What a traced application built its OpenCL programs from.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

/// One program. Two are equal if they were built from the same, in whichever process.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Program {
    /// From `clBuildProgram` or `clCompileProgram`.
    Source(Source),
    /// From a program binary, which is left empty if it is another driver's.
    Binary(Vec<u8>),
    /// From `clLinkProgram`.
    Linked(Vec<Arc<Program>>),
}

/// All that the application gave the compiler.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// OpenCL C.
    pub text: Arc<[u8]>,
    /// As the application spelt them.
    pub options: Vec<u8>,
    /// The embedded headers of `clCompileProgram`, with their names.
    pub headers: Vec<(OsString, Arc<[u8]>)>,
    /// The working directory at the build, from which relative paths start.
    pub directory: PathBuf,
}

impl Program {
    /// The programs that were linked into it, at any depth, or else itself.
    pub fn pieces(&self) -> Vec<&Self> {
        match self {
            Self::Linked(inputs) => inputs.iter().flat_map(|input| input.pieces()).collect(),
            _ => vec![self],
        }
    }

    /// Its own source, if it has any.
    pub fn source(&self) -> Option<&Source> {
        if let Self::Source(source) = self { Some(source) } else { None }
    }
}
