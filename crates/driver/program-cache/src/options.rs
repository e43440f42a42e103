//! Parses the options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use sluice_abi::compile::Options;
use sluice_abi::language::AssemblerOptions;
use sluice_os::file::os_string;

use crate::words;

/// The standard options that take no value.
const SWITCHES: &[&str] = &[
    "-Werror",
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
    "-g",
    "-w",
];

/// How other vendors' options begin, apart from [`NVIDIA_WITH_VALUE`]. None of them changes what a program means.
const IGNORED_PREFIXES: &[&str] =
    &["-cl-nv-", "-nv-", "-cl-intel-", "-O", "-W", "-fbin-", "-fno-bin-", "-save-temps"];

/// NVIDIA's options whose value follows an `=`, or is the next word.
const NVIDIA_WITH_VALUE: &[&str] = &["-cl-nv-arch", "-cl-nv-maxrregcount", "-cl-nv-opt-level"];

/// Which call the options were given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// `clBuildProgram` or `clCompileProgram`.
    Compile,
    /// `clLinkProgram`.
    Link,
}

/// What a string of options means.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParsedOptions {
    /// What the compiler is told.
    pub options: Options,
    /// From `-create-library`.
    pub create_library: bool,
}

/// Why options are refused. The API reports each as the call's `CL_INVALID_*_OPTIONS`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    /// No vendor is known to have it.
    #[error("unknown option `{0}`")]
    Unknown(String),
    /// It lacks its value.
    #[error("option `{0}` needs a value")]
    MissingValue(String),
    /// Its value has the wrong form.
    #[error("`{option}` is `{value}`, but must be {expected}")]
    BadValue {
        /// The option's name.
        option: String,
        /// What it was given.
        value: String,
        /// What it takes.
        expected: &'static str,
    },
    /// `-cl-std` names no version of OpenCL C.
    #[error("`-cl-std` is `{0}`, but must be `CL1.0`, `CL1.1`, `CL1.2`, `CL2.0` or `CL3.0`")]
    Language(String),
    /// A linker's option was given to the compiler.
    #[error("option `{0}` is only for linking")]
    OnlyForLinking(String),
    /// A preprocessor's option was given to the linker.
    #[error("option `{0}` is only for compiling")]
    OnlyForCompiling(String),
    /// The specification allows `-enable-link-options` only for a library.
    #[error("option `-enable-link-options` needs `-create-library`")]
    NotALibrary,
    /// A quotation does not end.
    #[error("the options lack a closing `\"`")]
    OpenQuote,
}

/// Parses options, which may be in any ASCII-compatible encoding.
pub fn parse_options(text: &[u8], stage: Stage) -> Result<ParsedOptions, OptionError> {
    parse_words(words::split(text).ok_or(OptionError::OpenQuote)?, stage)
}

/// Parses options that a shell has already split.
pub fn parse_words(words: Vec<Vec<u8>>, stage: Stage) -> Result<ParsedOptions, OptionError> {
    let mut options = Options::default();
    let (mut create_library, mut enable_link_options) = (false, false);
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let name = String::from_utf8_lossy(&word).into_owned();
        let mut next_word = || words.next().ok_or_else(|| OptionError::MissingValue(name.clone()));
        match name.as_str() {
            _ if name.starts_with("-D") || name.starts_with("-I") => {
                if stage == Stage::Link {
                    return Err(OptionError::OnlyForCompiling(name));
                }
                let value = if word.len() > 2 { word[2..].to_vec() } else { next_word()? };
                let list =
                    if word[1] == b'D' { &mut options.defines } else { &mut options.include_dirs };
                list.push(os_string(value));
            }
            "-create-library" | "-enable-link-options" if stage != Stage::Link => {
                return Err(OptionError::OnlyForLinking(name));
            }
            "-s" => options.debug_source = Some(os_string(next_word()?)),
            "-create-library" => create_library = true,
            "-enable-link-options" => enable_link_options = true,
            // Some editions of the specification spell it so for the linker.
            "-cl-no-signed-zeroes" => options.switches.push("-cl-no-signed-zeros".into()),
            switch if SWITCHES.contains(&switch) => options.switches.push(name),
            "-cl-nv-verbose" => options.assembler.is_verbose = true,
            option if NVIDIA_WITH_VALUE.contains(&option) => {
                let value = next_word()?;
                set_nvidia(&mut options.assembler, option, &String::from_utf8_lossy(&value))?;
            }
            _ if let Some((option, value)) = name.split_once('=')
                && NVIDIA_WITH_VALUE.contains(&option) =>
            {
                set_nvidia(&mut options.assembler, option, value)?;
            }
            other if IGNORED_PREFIXES.iter().any(|prefix| other.starts_with(prefix)) => {}
            other => match other.strip_prefix("-cl-std=") {
                Some(version) => options.language = Some(language(version)?),
                None => return Err(OptionError::Unknown(name)),
            },
        }
    }
    if enable_link_options && !create_library {
        return Err(OptionError::NotALibrary);
    }
    // Their order means nothing, so it should not cause a miss in the cache.
    options.switches.sort();
    options.switches.dedup();
    // `-s` names the file in which debuggers find the source, which matters only with `-g`.
    options.line_tables = options.has("-g");
    options.debug_source.take_if(|_| !options.line_tables);
    Ok(ParsedOptions { options, create_library })
}

/// Applies one of [`NVIDIA_WITH_VALUE`]. As with NVIDIA's driver, a number that is out of range
/// stands for the nearest one that is not.
fn set_nvidia(
    assembler: &mut AssemblerOptions,
    option: &str,
    value: &str,
) -> Result<(), OptionError> {
    let bad =
        |expected| OptionError::BadValue { option: option.into(), value: value.into(), expected };
    if option == "-cl-nv-arch" {
        // Code is always made for the GPU that will run it. Programs mostly name an older one, to
        // turn on features that every GPU now has.
        let number = value.strip_prefix("sm_").or(value.strip_prefix("compute_"));
        let is_valid = number.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        return if is_valid { Ok(()) } else { Err(bad("an architecture such as `sm_90`")) };
    }
    let number: u32 = value.parse().map_err(|_| bad("a whole number, 0 or more"))?;
    if option == "-cl-nv-maxrregcount" {
        let (fewest, most) = AssemblerOptions::REGISTERS.into_inner();
        // 0 means no limit.
        assembler.max_registers = (number != 0).then_some(number.clamp(fewest, most) as u8);
    } else {
        let is_reduced = number < AssemblerOptions::FULL_OPTIMISATION;
        assembler.optimisation_level = is_reduced.then_some(number as u8);
    }
    Ok(())
}

fn language(version: &str) -> Result<(u8, u8), OptionError> {
    match version.to_ascii_uppercase().as_str() {
        "CL1.0" => Ok((1, 0)),
        "CL1.1" => Ok((1, 1)),
        "CL1.2" => Ok((1, 2)),
        "CL2.0" => Ok((2, 0)),
        "CL3.0" => Ok((3, 0)),
        _ => Err(OptionError::Language(version.into())),
    }
}
