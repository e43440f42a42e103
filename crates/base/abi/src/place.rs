//! Locations in kernel source, as the compiler records them for the checks to report.

use serde::{Deserialize, Serialize};

/// A location in kernel source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// `<source>` for the program's own text, or else a path.
    pub file: String,
    /// From 1, or 0 if the program came from a binary that has no lines.
    pub line: u32,
    /// From 1, in bytes, or 0.
    pub column: u32,
    /// The kernel or function that it is in.
    pub function: String,
    /// The text of the line, if the compiler had it.
    pub text: String,
}
