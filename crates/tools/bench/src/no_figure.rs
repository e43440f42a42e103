//! The ways in which a benchmark can end without a result.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Why there is no figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum NoFigure {
    /// The device cannot do what the case needs.
    NotRun(String),
    /// A call gave an error, or the result was wrong.
    Failed(String),
    Hung(String),
    Crashed(String),
}

impl NoFigure {
    pub fn status(&self) -> &'static str {
        match self {
            Self::NotRun(_) => "not run",
            Self::Failed(_) => "failed",
            Self::Hung(_) => "hung",
            Self::Crashed(_) => "crashed",
        }
    }
}

impl Display for NoFigure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NotRun(why) | Self::Failed(why) | Self::Hung(why) | Self::Crashed(why)) = self;
        write!(formatter, "{}: {why}", self.status())
    }
}

impl std::error::Error for NoFigure {}
