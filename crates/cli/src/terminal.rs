//! What the command tells the user. Standard output is the program's.

use std::io::{self, Write};

use sluice_rank::Rank;

/// Writes whole lines to standard error. Ranks' lines may be mixed, so each says whose it is.
pub fn say(lines: &str) {
    let text = match Rank::current() {
        Some(Rank { index, .. }) => {
            let marked = lines.lines().map(|line| format!("[rank {index}] {line}"));
            marked.map(|line| line.trim_end().to_owned() + "\n").collect()
        }
        None => lines.to_owned(),
    };
    // A closed standard error must not cost the files that are still to be written.
    let _ = io::stderr().write_all(text.as_bytes());
}
