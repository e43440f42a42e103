//! The optimisation report, which `sluice build` and `sluice trace` show: what became of each
//! kernel, and which lines of its source are slow in vector code.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What the compiler has to say of one kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelReport {
    /// The kernel's name.
    pub kernel: String,
    /// How it was vectorised, or on a GPU how much memory it takes.
    pub outcome: String,
    /// Empty unless the program has line tables.
    pub remarks: Vec<Remark>,
}

/// A line that vectors do not run at full speed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// As the compiler spelt it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// What the line does that is slow.
    pub message: String,
}

/// A line for the kernel, and under it one for each remark.
impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.kernel, self.outcome)?;
        for Remark { file, line, message } in &self.remarks {
            writeln!(f, "  {file}:{line}: {message}")?;
        }
        Ok(())
    }
}
