//! Joins each launch of a traced process to its program, and to the *module* (the loaded native
//! code) that it ran.
//!
//! A *journal*, the file of a process's records, names both by handles, which the driver reuses. So
//! a handle stands for what its latest *definition* says, and is looked up as the journal is read.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use indexmap::IndexSet;
use sluice_abi::observe::LoadedCode;
use sluice_record::journal::Journal;
use sluice_record::trace::{Definition, Launch, Record, Sizes};

use crate::Time;
use crate::program::{Program, Source};

/// The programs and modules of one process.
#[derive(Default)]
pub struct Code {
    /// All that were built, each once.
    pub programs: IndexSet<Arc<Program>>,
    pub modules: Vec<LoadedCode>,
    /// Launches are many, and most are alike.
    pub requests: IndexSet<Request>,
    /// A tuner builds one source with many options, so equal texts are shared.
    texts: HashSet<Arc<[u8]>>,
    text_of: HashMap<u64, Arc<[u8]>>,
    program_of: HashMap<u64, usize>,
    /// The programs whose binaries the application has taken, by the hashes of those.
    exported: HashMap<u64, usize>,
    module_of: HashMap<u64, u32>,
}

/// A launch as the application asked for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    /// An index into [`Code::programs`], unless the program has only built-in kernels or IL.
    pub program: Option<usize>,
    pub sizes: Sizes,
}

/// A launch as Sluice's driver ran it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dispatch {
    /// An index into [`Code::modules`].
    pub module: u32,
    pub local_size: [u32; 3],
}

impl Code {
    pub fn define(&mut self, definition: Definition<'_>) {
        match definition {
            Definition::Source { program, text } => {
                let text = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
                self.texts.insert(text.clone());
                self.text_of.insert(program, text);
                self.program_of.remove(&program);
            }
            Definition::Binary { program, hash, bytes } => {
                self.text_of.remove(&program);
                // Some applications build a source only to take its binary, and then run that.
                match self.exported.get(&hash) {
                    Some(&original) => _ = self.program_of.insert(program, original),
                    None => self.add(program, Program::Binary(bytes.into())),
                }
            }
            Definition::Exported { program, hash } => {
                self.exported.extend(self.program_of.get(&program).map(|&index| (hash, index)));
            }
            Definition::Linked { program, inputs } => {
                let built = |input| Some(self.programs[*self.program_of.get(input)?].clone());
                let inputs = inputs.iter().filter_map(built).collect();
                self.text_of.remove(&program);
                self.add(program, Program::Linked(inputs));
            }
            Definition::Built { program, options, headers, directory } => {
                let Some(text) = self.text_of.get(&program).cloned() else { return };
                let header = |(name, handle)| Some((name, self.text_of.get(&handle)?.clone()));
                let headers = headers.into_iter().filter_map(header).collect();
                let (options, directory) = (options.into(), directory.into());
                self.add(program, Program::Source(Source { text, options, headers, directory }));
            }
            Definition::Loaded { module, code } => {
                self.module_of.insert(module, self.modules.len() as u32);
                self.modules.push(*code);
            }
        }
    }

    fn add(&mut self, handle: u64, program: Program) {
        self.program_of.insert(handle, self.programs.insert_full(Arc::new(program)).0);
    }

    /// The index of `launch` in [`requests`](Self::requests).
    pub fn request(&mut self, Launch { program, sizes }: Launch) -> u32 {
        let program = self.program_of.get(&program).copied();
        self.requests.insert_full(Request { program, sizes }).0 as u32
    }

    pub fn dispatch(&self, module: u64, local_size: [u32; 3]) -> Option<Dispatch> {
        Some(Dispatch { module: *self.module_of.get(&module)?, local_size })
    }
}

/// The definitions that the process of `journal` had from its ancestors when it was forked.
pub fn inherited<'a>(journal: &'a Journal, all: &'a [Journal]) -> io::Result<Vec<Record<'a>>> {
    let mut definitions = Vec::new();
    inherit(journal, Time::MAX, all, &mut definitions).map(|()| definitions)
}

/// Each ancestor's definitions end `before` its heir's do, so a reused process id makes no cycle.
fn inherit<'a>(
    heir: &'a Journal,
    before: Time,
    all: &'a [Journal],
    definitions: &mut Vec<Record<'a>>,
) -> io::Result<()> {
    let (process, until) = match heir.records().nth(1).transpose()? {
        Some(Record::Inherited { process, until }) if until < before => (process, until),
        _ => return Ok(()),
    };
    for ancestor in all.iter().filter(|journal| journal.process == process) {
        inherit(ancestor, until, all, definitions)?;
        for record in ancestor.records() {
            let record @ Record::Defined { time, .. } = record? else { continue };
            if time <= until {
                definitions.push(record);
            }
            if time >= until {
                break;
            }
        }
    }
    Ok(())
}
