//! Builds OpenCL programs, from source or a binary to native code, without LLVM entering the
//! application's process.
//!
//! A [`Builder`] parses the options, then takes the result from the program binary, from the disk
//! cache, or from a run of the compiler program, whichever has it first.

mod assembled;
mod binary;
mod builder;
mod cache;
mod checksum;
mod identity;
mod options;
mod process;
mod variants;
mod words;

pub use assembled::Assembly;
pub use binary::{Binary, BinaryError, Kind};
pub use builder::{Builder, Built, Product};
pub use cache::{Cache, Entry, Usage};
pub use options::{OptionError, ParsedOptions, Stage, parse_options, parse_words};
pub use process::CompilerError;
pub use variants::{Listing, Tier, VariantBuilder};
pub use words::{join as join_words, split as split_words};
