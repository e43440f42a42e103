//! Fuzzes the parsers that Sluice wrote. `cargo xtask fuzz` builds and runs this.
//!
//! `SLUICE_TEST_PARSER` names the parser. With the `engine` feature the program is libFuzzer, and
//! writes the parser's seeds to its working directory. Without, it replays the files that it is
//! given.

#![cfg_attr(feature = "engine", no_main)]

mod binary;
mod entry;
mod options;
mod printf;
mod samples;

use std::sync::LazyLock;
use std::{env, fs};

struct Parser {
    name: &'static str,
    /// Panics if a property fails for this input. Returns whether the parser accepted it.
    check: fn(&[u8]) -> bool,
    /// Inputs that are accepted.
    seeds: fn() -> Vec<Vec<u8>>,
}

static PARSERS: [Parser; 4] = [
    Parser { name: "binary", check: binary::check, seeds: binary::seeds },
    Parser { name: "entry", check: entry::check, seeds: entry::seeds },
    Parser { name: "options", check: options::check, seeds: options::seeds },
    Parser { name: "printf", check: printf::check, seeds: printf::seeds },
];

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = env::var("SLUICE_TEST_PARSER").unwrap_or_default();
    let found = PARSERS.iter().find(|parser| parser.name == name);
    found.expect("`SLUICE_TEST_PARSER` must be `binary`, `entry`, `options` or `printf`")
});

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (CHOSEN.check)(input);
});

fn write_seeds() {
    for (number, seed) in (CHOSEN.seeds)().iter().enumerate() {
        fs::write(format!("seed-{number}"), seed).expect("the working directory can be written");
    }
}

#[cfg(not(feature = "engine"))]
fn main() -> std::io::Result<()> {
    for path in env::args_os().skip(1) {
        let verdict = if (CHOSEN.check)(&fs::read(&path)?) { "accepted" } else { "refused" };
        println!("{}: {verdict}", path.display());
    }
    Ok(())
}

#[test]
fn each_seed_is_accepted_and_the_properties_hold_for_its_prefixes() {
    for Parser { name, check, seeds } in &PARSERS {
        for (number, seed) in seeds().iter().enumerate() {
            assert!(check(seed), "seed {number} of `{name}`");
            (0..seed.len()).for_each(|length| _ = check(&seed[..length]));
        }
    }
}
