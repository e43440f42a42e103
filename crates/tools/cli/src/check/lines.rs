//! Symbolises the call stacks that `sluice check` recorded: turns addresses into files and lines by
//! DWARF debug information, and leaves out the frames of libraries, so that the user's own come
//! first.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use sluice_record::check::{Frame, Place, ScriptLine};

/// The most callers that are given for one place.
const MOST_CALLERS: usize = 3;

/// A file with one of these in its path is a library's, and not where the user would look. `<` is
/// for names such as Python's `<frozen importlib._bootstrap>`.
const LIBRARY_SOURCES: [&str; 11] = [
    "/usr/include/",
    "/include/c++/",
    "/CL/opencl.hpp",
    "/CL/cl2.hpp",
    "/CL/cl.hpp",
    "/rustc/",
    "/.cargo/registry/",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "<",
];
/// Likewise a module whose name starts with one of these.
const LIBRARY_MODULES: [&str; 7] =
    ["libc.so", "ld-linux", "libm.so", "libstdc++", "libgcc_s", "libOpenCL", "libasan"];

/// Where something happened in the user's code.
pub struct Location {
    pub line: Line,
    /// The calls that led there, the innermost first.
    pub callers: Vec<Line>,
}

/// A line of source, or else an address in a module with no debug information.
#[derive(Clone, Default)]
pub struct Line {
    pub file: PathBuf,
    pub number: Option<u32>,
    /// From 1, in bytes.
    pub column: Option<u32>,
    pub address: Option<u64>,
    pub function: Option<String>,
    text: Option<String>,
}

impl Line {
    /// What is written there, if the file is still to be had.
    pub fn text(&self) -> Option<String> {
        self.text.clone().or_else(|| {
            if !self.file.is_file() {
                return None;
            }
            let bytes = std::fs::read(&self.file).ok()?;
            let whole = String::from_utf8_lossy(&bytes);
            let line = whole.lines().nth(self.number?.checked_sub(1)? as usize)?;
            Some(line.trim_start_matches('\u{feff}').into())
        })
    }

    /// Its file's path, made relative if the file is under the working directory.
    pub fn short_file(&self) -> &Path {
        self.file.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(&self.file)
    }

    fn is_users(&self) -> bool {
        let (path, name) = (self.file.to_string_lossy(), self.file.file_name().unwrap_or_default());
        match self.number {
            Some(_) => !LIBRARY_SOURCES.iter().any(|part| path.contains(part)),
            None => !is_library(name.as_ref()),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.short_file().display())?;
        self.number.iter().try_for_each(|number| write!(formatter, ":{number}"))?;
        self.address.iter().try_for_each(|address| write!(formatter, "+{address:#x}"))
    }
}

fn is_library(module: &Path) -> bool {
    let name = module.file_name().unwrap_or_default().to_string_lossy();
    LIBRARY_MODULES.iter().any(|start| name.starts_with(start))
}

/// The debug information of each module, read when it is first needed.
#[derive(Default)]
pub struct Symbols(HashMap<PathBuf, Option<Loader>>);

impl Symbols {
    /// Resolves a recorded place, which is a call stack of the host's or a line of a kernel. Of a
    /// stack it keeps the user's own frames, if there are any.
    pub fn locate(&mut self, place: Place) -> Location {
        let frames = match place {
            Place::Host(frames) => frames,
            Place::Kernel(place) => {
                let given = |number| Some(number).filter(|&number| number != 0);
                let line = Line {
                    file: place.file.into(),
                    number: given(place.line),
                    column: given(place.column),
                    address: None,
                    function: Some(place.function),
                    text: Some(place.text).filter(|text| !text.is_empty()),
                };
                return Location { line, callers: Vec::new() };
            }
        };
        let all: Vec<_> = frames.into_iter().flat_map(|frame| self.lines(frame)).collect();
        let mut own: Vec<_> = all.iter().filter(|line| line.is_users()).cloned().collect();
        if own.iter().any(|line| line.number.is_some()) {
            own.retain(|line| line.number.is_some());
        }
        own.retain(|line| line.function.as_deref() != Some("_start"));
        let mut own = own.into_iter();
        let line = own.next().or_else(|| all.into_iter().next()).unwrap_or_default();
        Location { line, callers: own.take(MOST_CALLERS).collect() }
    }

    /// The source lines of one frame, of which there are several if calls were inlined.
    fn lines(&mut self, frame: Frame) -> Vec<Line> {
        let (module, address) = match frame {
            Frame::Native { module, address } => (PathBuf::from(module), address),
            Frame::Script(ScriptLine { file, line, function }) => {
                let (number, function) = (Some(line), Some(function));
                return vec![Line { file: file.into(), number, function, ..Line::default() }];
            }
        };
        let load =
            |module: &PathBuf| if is_library(module) { None } else { Loader::new(module).ok() };
        let loader = self.0.entry(module.clone()).or_insert_with_key(load).as_ref();
        let mut lines = Vec::new();
        let mut frames = loader.and_then(|loader| loader.find_frames(address).ok());
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            if let Some(addr2line::Location { file: Some(file), line: Some(line), column }) =
                frame.location
            {
                let function =
                    frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
                let (file, column) =
                    (Path::new(file).components().collect(), column.filter(|&it| it != 0));
                lines.push(Line { file, number: Some(line), column, function, ..Line::default() });
            }
        }
        if lines.is_empty() {
            let symbol = loader.and_then(|loader| loader.find_symbol(address));
            let function =
                symbol.map(|name| addr2line::demangle_auto(name.into(), None).into_owned());
            lines.push(Line { file: module, address: Some(address), function, ..Line::default() });
        }
        lines
    }
}
