//! The fuzz target for the parser of OpenCL's build options. Options that parse are written out
//! again, and must then parse to the same. An error's message must not be much longer than the
//! input.

use std::ffi::OsString;

use sluice_program_cache::{ParsedOptions, Stage, parse_options};

pub fn check(text: &[u8]) -> bool {
    let accepts = |stage| match parse_options(text, stage) {
        Ok(parsed) => {
            assert!(parsed.options.switches.is_sorted_by(|a, b| a < b), "switches are a set");
            assert_eq!(parse_options(&spell(&parsed), stage), Ok(parsed));
            true
        }
        Err(error) => {
            // A byte that is not UTF-8 is shown as three.
            assert!(error.to_string().len() <= 3 * text.len() + 100);
            false
        }
    };
    accepts(Stage::Compile) | accepts(Stage::Link)
}

/// Options that mean the same, with each value in double quotes.
fn spell(ParsedOptions { options, create_library }: &ParsedOptions) -> Vec<u8> {
    let mut text = options.switches.join(" ").into_bytes();
    let mut add = |flag: &str, values: &[OsString]| {
        for value in values {
            text.extend(format!(" {flag} \"").bytes());
            for &byte in value.as_encoded_bytes() {
                text.extend(b"\"\\".contains(&byte).then_some(b'\\'));
                text.push(byte);
            }
            text.push(b'"');
        }
    };
    add("-D", &options.defines);
    add("-I", &options.include_dirs);
    add("-s", options.debug_source.as_slice());
    if let Some((major, minor)) = options.language {
        text.extend(format!(" -cl-std=CL{major}.{minor}").bytes());
    }
    if let Some(count) = options.assembler.max_registers {
        text.extend(format!(" -cl-nv-maxrregcount={count}").bytes());
    }
    if let Some(level) = options.assembler.optimisation_level {
        text.extend(format!(" -cl-nv-opt-level={level}").bytes());
    }
    if options.assembler.is_verbose {
        text.extend(b" -cl-nv-verbose");
    }
    if *create_library {
        text.extend(b" -create-library");
    }
    text
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        r#"-DA -D B=2 -I"a b" -I 'c d' -Ig\ h -DC="\"z\n\\""#,
        "\u{feff}-cl-std=CL2.0\r\n-g -s kernel.cl -w -Werror -cl-fast-relaxed-math",
        "-cl-nv-arch sm_90 -cl-nv-verbose -O3 -Wno-unused -cl-intel-x -save-temps",
        "-cl-nv-maxrregcount=64 -cl-nv-opt-level 1",
        r#"-DA='a' -D B=' ' -DC='\'' -DD='1 + 2' -I /o'brien"#,
        "-create-library -enable-link-options -cl-no-signed-zeroes",
    ];
    seeds.map(Vec::from).into()
}
