//! Which language a program is in.
//!
//! NVIDIA's compiler accepts two things that OpenCL C does not. A program that Clang refuses for
//! one of them is compiled again in a dialect that allows it, with a warning. Going by Clang's
//! errors sees through includes and macros, and costs a correct program nothing.

use sluice_abi::compile::Options;

/// How Clang's errors begin when it meets a name that it does not know.
const UNKNOWN_NAME: [&str; 2] = ["use of undeclared identifier '", "unknown type name '"];
/// How the names that belong to device-side enqueue begin.
const ENQUEUE_NAMES: [&str; 6] = [
    "enqueue_kernel'",
    "get_default_queue'",
    "queue_t'",
    "clk_event_t'",
    "ndrange_",
    "CLK_ENQUEUE_FLAGS_",
];
/// How Clang's errors begin where a `queue_t` is taken for an integer, or the reverse.
const BAD_CAST: [&str; 5] =
    ["used type ", "operand of type ", "initializing ", "assigning to ", "illegal call to "];

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub version: (u8, u8),
    /// Whether `queue_t` is an integer.
    pub integer_queue: bool,
    version_is_given: bool,
}

impl Dialect {
    pub fn new(options: &Options) -> Self {
        Self {
            version: options.language.unwrap_or((1, 2)),
            integer_queue: false,
            version_is_given: options.language.is_some(),
        }
    }

    /// Changes to a dialect that cures an error in `log`, and returns the warning that says so.
    pub fn relax(&mut self, log: &str) -> Option<String> {
        let mut errors = log.lines().filter_map(|line| line.split_once(": error: "));
        if !self.version_is_given && self.version < (2, 0) {
            let (place, _) = errors.find(|(_, message)| needs_enqueue(message))?;
            self.version = (2, 0);
            Some(format!(
                "{place}: warning: device-side enqueue needs `-cl-std=CL2.0` or later; \
                 compiling as OpenCL C 2.0\n"
            ))
        } else if !self.integer_queue {
            let (place, _) = errors.find(|(_, message)| casts_queue(message))?;
            self.integer_queue = true;
            Some(format!(
                "{place}: warning: a cast to or from `queue_t` is not standard; \
                 declare the kernel's parameter as `queue_t`\n"
            ))
        } else {
            None
        }
    }
}

fn needs_enqueue(message: &str) -> bool {
    let name = UNKNOWN_NAME.iter().find_map(|start| message.strip_prefix(start));
    name.is_some_and(|name| ENQUEUE_NAMES.iter().any(|start| name.starts_with(start)))
}

fn casts_queue(message: &str) -> bool {
    BAD_CAST.iter().any(|start| message.starts_with(start)) && message.contains("queue_t'")
}
