//! The *dialects* in which a program may be compiled: a version of OpenCL C, with some set of
//! departures from the standard.
//!
//! NVIDIA's compiler accepts more than OpenCL C allows, and programs rely on that. A program that
//! Clang refuses is therefore compiled again, in each dialect that might allow it. This file picks
//! those by matching the text of Clang's errors, which works through includes and macros, as a
//! search of the source would not. Retrying costs a correct program nothing, and never changes what
//! such a program means.

use sluice_abi::compile::Options;

/// What GNU C has as keywords, and OpenCL C allows as identifiers.
const GNU_KEYWORDS: [&str; 2] = ["asm", "typeof"];
/// What OpenCL C 2.0 has as keywords, and 1.2 allows as identifiers.
const NEWER_KEYWORDS: [&str; 2] = ["generic", "pipe"];
/// How Clang's errors begin where a `queue_t` is taken for an integer, or the reverse.
const BAD_CAST: [&str; 5] =
    ["used type ", "operand of type ", "initializing ", "assigning to ", "illegal call to "];

/// The address space of a pointer whose type names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointers {
    /// What the version says: private before 2.0, and generic from then on.
    Standard,
    /// Generic, and the atomics of OpenCL C 1.x take it.
    GenericWithAtomics,
    /// Private, which OpenCL C 3.0 allows. Not all of 1.2's code is valid with generic pointers.
    Private,
}

/// The language for one run of Clang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The major and minor version of OpenCL C.
    pub version: (u8, u8),
    pub pointers: Pointers,
    /// Whether [`GNU_KEYWORDS`] are keywords.
    pub gnu_keywords: bool,
    /// Whether [`NEWER_KEYWORDS`] are ordinary names.
    pub older_keywords: bool,
    /// Whether the `atomic_` functions of OpenCL C 1.x take 64-bit integers.
    pub wide_atomics: bool,
    /// Whether `queue_t` is an integer.
    pub integer_queue: bool,
    /// Whether `-cl-std` chose the version, which then may not be changed.
    version_is_given: bool,
}

impl Dialect {
    /// The standard dialect for these options.
    pub fn new(options: &Options) -> Self {
        Self {
            version: options.language.unwrap_or((1, 2)),
            pointers: Pointers::Standard,
            gnu_keywords: false,
            older_keywords: false,
            wide_atomics: false,
            integer_queue: false,
            version_is_given: options.language.is_some(),
        }
    }

    /// The dialects that differ in one way and might cure the errors in `log`, likeliest first.
    /// Each comes with the warning that a program gets if it needs it, which may be empty.
    pub fn relaxations(self, log: &str) -> Vec<(Self, String)> {
        if self.lacks_gnu_keywords(log) {
            return vec![(Self { gnu_keywords: true, ..self }, String::new())];
        }
        let mut found = Vec::new();
        let may_be_older = self.version < (2, 0) || !self.version_is_given;
        if may_be_older && !self.older_keywords && mentions(log, &NEWER_KEYWORDS) {
            found.push((Self { older_keywords: true, ..self }, String::new()));
        }
        if !self.wide_atomics && errors(log).any(|(_, message)| lacks_wide_atomic(message)) {
            found.push((Self { wide_atomics: true, ..self }, String::new()));
        }
        if self.version < (2, 0) {
            if !self.version_is_given
                && let Some((place, _)) = errors(log).next()
            {
                let warning = format!(
                    "{place}: warning: this needs `-cl-std=CL2.0` or later; \
                     compiling as a later version of OpenCL C\n"
                );
                found.push((Self { version: (2, 0), ..self }, warning));
            }
            return found;
        }
        if self.pointers == Pointers::Standard {
            if errors(log).any(|(_, message)| lacks_atomic(message)) {
                found
                    .push((Self { pointers: Pointers::GenericWithAtomics, ..self }, String::new()));
            }
            let is_about_generic = |(_, message)| mentions(message, &["__generic"]);
            if !self.version_is_given && errors(log).any(is_about_generic) {
                let private = Self { version: (3, 0), pointers: Pointers::Private, ..self };
                found.push((private, String::new()));
            }
        }
        if !self.integer_queue
            && let Some((place, _)) = errors(log).find(|(_, message)| casts_queue(message))
        {
            let warning = format!(
                "{place}: warning: a cast to or from `queue_t` is not standard; \
                 declare the kernel's parameter as `queue_t`\n"
            );
            found.push((Self { integer_queue: true, ..self }, warning));
        }
        found
    }

    /// A key that ranks failed runs by their `log`. A program that builds in no dialect is given
    /// the errors of the run with the least key.
    pub fn failure_rank(self, log: &str) -> impl Ord + use<> {
        (self.lacks_gnu_keywords(log), errors(log).count())
    }

    fn lacks_gnu_keywords(self, log: &str) -> bool {
        !self.gnu_keywords && errors(log).any(|(_, message)| mentions(message, &GNU_KEYWORDS))
    }
}

/// The source location and the message of each error in a build log.
fn errors(log: &str) -> impl Iterator<Item = (&str, &str)> {
    log.lines().filter_map(|line| line.split_once(": error: "))
}

fn mentions(text: &str, names: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| names.contains(&word))
}

fn lacks_atomic(message: &str) -> bool {
    message.starts_with("no matching function for call to 'atom")
}

fn lacks_wide_atomic(message: &str) -> bool {
    message.starts_with("call to 'atomic_") && message.ends_with("' is ambiguous")
}

fn casts_queue(message: &str) -> bool {
    BAD_CAST.iter().any(|start| message.starts_with(start)) && message.contains("queue_t'")
}
