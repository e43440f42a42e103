//! What a trace says of each kernel: the sizes of its launches, and the *variants* that they ran. A
//! variant is the code that Sluice compiled for some *facts* of a launch, such as its group size.
//!
//! Kernels of one name are told apart by their programs. The names of what is serialised here are
//! part of the file formats.

mod facts;
mod text;

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use sluice_abi::observe::LoadedCode;

pub(crate) use self::text::{Detail, text};
use crate::process::{Command, Process};
use crate::program::Program;

/// A kernel keeps the totals of so many sizes, since a tuner may try thousands.
const MOST_SIZES: usize = 20;

/// All the launches of one kernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kernel {
    /// Its name in the source.
    pub name: String,
    /// The files in which its program's sources have been saved.
    pub sources: Vec<String>,
    #[serde(flatten)]
    pub(crate) totals: Totals,
    /// Those that ran longest, in that order.
    pub(crate) sizes: Vec<SizeTotals>,
    /// How many more sizes there were.
    pub(crate) other_sizes: usize,
    /// From the one that ran longest. It is empty on any driver but Sluice's.
    pub variants: Vec<Variant>,
    /// What it was built from. A file does not hold this.
    #[serde(skip)]
    pub program: Option<Arc<Program>>,
}

/// How many launches there were, and how long they ran.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub launches: u64,
    pub nanoseconds: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SizeTotals {
    #[serde(flatten)]
    pub sizes: LaunchSizes,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LaunchSizes {
    pub global_size: [u64; 3],
    /// `None` if it was left to a driver that does not tell its choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_size: Option<[u64; 3]>,
    /// Whether the application left the local size to the driver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub local_size_chosen: bool,
}

/// What a timeline says of one launch.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Launch {
    #[serde(flatten)]
    pub sizes: LaunchSizes,
    /// The [`facts`](Variant::facts) of the variant that ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

/// The launches of a kernel that ran the same code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    /// What the code assumes, in words.
    pub(crate) facts: String,
    #[serde(flatten)]
    pub(crate) totals: Totals,
    /// `None` if it came from the cache or from a program binary.
    pub(crate) compile_nanoseconds: Option<u64>,
    /// How it was vectorised, or else why that is not known.
    pub outcome: String,
    /// Its lines that are slow in vector code.
    pub remarks: Vec<Remark>,
    /// What the driver said of it. A file does not hold this.
    #[serde(skip)]
    pub code: Option<LoadedCode>,
}

/// A line of source that vectors do not run at full speed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remark {
    /// `None` for the program's own source.
    pub file: Option<String>,
    /// From 1.
    pub line: u32,
    /// What the line does that is slow.
    pub message: String,
    /// The line itself, or nothing if that cannot be had.
    pub text: String,
}

/// The launches of one kernel so far.
#[derive(Default)]
struct Tally {
    totals: Totals,
    sizes: IndexMap<LaunchSizes, Totals>,
    variants: Vec<Variant>,
}

impl Kernel {
    /// The kernels that `processes` launched, from the one that ran longest. They have no sources,
    /// outcomes or remarks yet, since those take files and the compiler.
    pub fn all_in(processes: &[Process]) -> Vec<Self> {
        let mut programs = IndexSet::new();
        let mut tallies: IndexMap<_, Tally> = IndexMap::new();
        for process in processes {
            let own = process.code.programs.iter().map(|program| programs.insert_full(program).0);
            let own = Vec::from_iter(own);
            for (command, totals) in alike(process) {
                let Some(sizes) = LaunchSizes::of(command, process) else { continue };
                let program = command.request(process).and_then(|it| Some(own[it.program?]));
                let tally = tallies.entry((command.label(process), program)).or_default();
                tally.add(sizes, command.code(process), totals);
            }
        }
        let kernel = |((name, program), tally): ((&str, Option<usize>), Tally)| {
            tally.into_kernel(name, program.map(|index| programs[index].clone()))
        };
        let mut kernels = Vec::from_iter(tallies.into_iter().map(kernel));
        kernels.sort_by_key(|kernel| Reverse(kernel.totals.nanoseconds));
        kernels
    }
}

/// One of each set of launches that differ only in their times, with the set's totals.
fn alike(process: &Process) -> impl Iterator<Item = (&Command, Totals)> {
    let mut sets = IndexMap::new();
    for command in process.commands.iter().filter(|command| command.request.is_some()) {
        let (_, totals) = sets.entry(command.likeness()).or_insert((command, Totals::default()));
        let nanoseconds = command.times.map_or(0, |times| times.ended - times.started);
        totals.add(Totals { launches: 1, nanoseconds });
    }
    sets.into_values()
}

impl Tally {
    fn add(&mut self, sizes: LaunchSizes, code: Option<&LoadedCode>, totals: Totals) {
        self.totals.add(totals);
        self.sizes.entry(sizes).or_default().add(totals);
        let Some(code) = code else { return };
        let is_same =
            |known: &LoadedCode| known.variant == code.variant && known.target == code.target;
        let known = self.variants.iter().position(|it| it.code.as_ref().is_some_and(is_same));
        let index = known.unwrap_or_else(|| {
            self.variants.push(Variant::new(code));
            self.variants.len() - 1
        });
        let variant = &mut self.variants[index];
        variant.totals.add(totals);
        // A program that is built twice finds in the cache what its first build compiled.
        let compile_nanoseconds = code.compile_time.map(|time| time.as_nanos() as u64);
        variant.compile_nanoseconds = variant.compile_nanoseconds.max(compile_nanoseconds);
    }

    fn into_kernel(self, name: &str, program: Option<Arc<Program>>) -> Kernel {
        let Self { totals, sizes, mut variants } = self;
        let mut sizes =
            Vec::from_iter(sizes.into_iter().map(|(sizes, totals)| SizeTotals { sizes, totals }));
        sizes.sort_by_key(|size| Reverse(size.totals.nanoseconds));
        let other_sizes = sizes.len().saturating_sub(MOST_SIZES);
        sizes.truncate(MOST_SIZES);
        variants.sort_by_key(|variant| Reverse(variant.totals.nanoseconds));
        let (name, sources) = (name.into(), Vec::new());
        Kernel { name, sources, totals, sizes, other_sizes, variants, program }
    }
}

impl Variant {
    fn new(code: &LoadedCode) -> Self {
        let (totals, compile_nanoseconds, outcome, remarks) = Default::default();
        let (facts, code) = (facts::describe(code), Some(code.clone()));
        Self { facts, totals, compile_nanoseconds, outcome, remarks, code }
    }
}

impl Totals {
    fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.nanoseconds = self.nanoseconds.saturating_add(other.nanoseconds);
    }
}

impl LaunchSizes {
    fn of(command: &Command, process: &Process) -> Option<Self> {
        let asked = command.request(process)?.sizes;
        let used = command.dispatch.map(|dispatch| dispatch.local_size.map(u64::from));
        Some(Self {
            global_size: asked.global,
            local_size: asked.local.or(used),
            local_size_chosen: asked.local.is_none(),
        })
    }
}

impl Launch {
    /// `None` if `command` launches no kernel.
    pub fn of(command: &Command, process: &Process) -> Option<Self> {
        let variant = command.code(process).map(facts::describe);
        Some(Self { sizes: LaunchSizes::of(command, process)?, variant })
    }
}
