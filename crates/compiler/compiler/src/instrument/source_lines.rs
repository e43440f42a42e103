//! Finds the text of the source lines that the reports of `sluice check` quote, following `#line`
//! directives. A *site* is an instrumented instruction, and its *places* are its source location
//! and the calls through which it was inlined.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;

use sluice_abi::checks::Site;
use sluice_abi::compile::{Input, Request};

use crate::clang::SOURCE;

/// Gives each place the text of its line, from the request or else from the disk.
pub fn add(sites: &mut [Site], request: &Request) {
    let (mut lines, mut opened) = (Lines::default(), HashSet::from([SOURCE.to_owned()]));
    if let Input::Source { text, .. } = &request.input {
        lines.read(SOURCE, text);
    }
    for place in sites.iter_mut().flat_map(|site| &mut site.places) {
        if request.options.debug_source.as_deref() == Some(OsStr::new(&place.file)) {
            place.file = SOURCE.into();
        }
        let key = (place.file.clone(), place.line);
        if !lines.0.contains_key(&key) && opened.insert(place.file.clone()) {
            lines.read(&place.file, &fs::read(&place.file).unwrap_or_default());
        }
        place.text = lines.0.get(&key).cloned().unwrap_or_default();
    }
}

/// Lines by file and number, as `#line` gives them.
#[derive(Default)]
struct Lines(HashMap<(String, u32), String>);

impl Lines {
    fn read(&mut self, file: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let (mut file, mut number) = (file, 1);
        for line in text.lines() {
            self.0.insert((file.into(), number), line.into());
            (file, number) = match directive(line) {
                Some((next, name)) => (name.unwrap_or(file), next),
                None => (file, number.saturating_add(1)),
            };
        }
    }
}

/// The number and the name in `#line 12 "name"`.
fn directive(line: &str) -> Option<(u32, Option<&str>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("line")?;
    Some((rest.split_whitespace().next()?.parse().ok()?, rest.split('"').nth(1)))
}
