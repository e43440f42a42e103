//! Keeps what each program was built from, and compiles that with Sluice's compiler, whatever the
//! driver, to learn each kernel's *footprint*: formulas for the bytes that it may touch.
//!
//! The compiler is run only when two commands that nothing orders share a buffer, so most programs
//! never start it.

use std::ffi::OsString;
use std::sync::{Arc, LazyLock, OnceLock};

use sluice_abi::place::Place;
use sluice_abi::program;
use sluice_program_cache::{Binary, Builder};

type Text = Arc<[u8]>;

/// Runs Sluice's compiler, through the cache of built programs.
static BUILDER: LazyLock<Builder> = LazyLock::new(|| Builder::installed(sluice_settings::get()));

/// A program object: its source if it has any, and what it was last built into.
pub struct ProgramObject {
    text: Option<Text>,
    code: Arc<BuildInput>,
}

/// What a program was built from, and its kernels once they have been analysed.
#[derive(Default)]
pub struct BuildInput {
    input: Input,
    kernels: OnceLock<Vec<program::Kernel>>,
}

#[derive(Default)]
enum Input {
    #[default]
    Unknown,
    Source {
        text: Text,
        options: Vec<u8>,
        headers: Vec<(OsString, Text)>,
    },
    Binary(Binary),
    Linked(Vec<Arc<BuildInput>>),
}

impl ProgramObject {
    pub fn source(text: Vec<u8>) -> Self {
        Self { text: Some(text.into()), code: Arc::default() }
    }

    pub fn built(code: BuildInput) -> Self {
        Self { text: None, code: code.into() }
    }

    pub fn text(&self) -> Option<Text> {
        self.text.clone()
    }

    pub fn code(&self) -> Arc<BuildInput> {
        self.code.clone()
    }

    pub fn build(&mut self, options: &[u8], headers: Vec<(OsString, Text)>) {
        if let Some(text) = self.text() {
            let input = Input::Source { text, options: options.into(), headers };
            self.code = BuildInput { input, ..BuildInput::default() }.into();
        }
    }
}

impl BuildInput {
    /// Only Sluice's own binaries can be read.
    pub fn binary(bytes: &[u8]) -> Self {
        Self {
            input: Binary::decode(bytes).map_or(Input::Unknown, Input::Binary),
            ..Self::default()
        }
    }

    pub fn linked(inputs: Vec<Arc<Self>>) -> Self {
        Self { input: Input::Linked(inputs), ..Self::default() }
    }

    /// The compiled objects that the program is linked from. `None` if any cannot be had.
    fn objects(&self) -> Option<Vec<Binary>> {
        match &self.input {
            Input::Unknown => None,
            Input::Source { text, options, headers } => {
                let headers: Vec<_> =
                    headers.iter().map(|(name, text)| (name.clone(), &**text)).collect();
                let built = BUILDER
                    .compile(text, &headers, &[options, &b" -g -w"[..]].concat(), None)
                    .ok()?;
                Some(vec![built.product?.binary])
            }
            Input::Binary(binary) => Some(vec![binary.clone()]),
            Input::Linked(inputs) => Some(
                inputs.iter().map(|input| input.objects()).collect::<Option<Vec<_>>>()?.concat(),
            ),
        }
    }

    /// The kernel of this name, with its footprint. The first call runs the compiler.
    pub fn kernel(&self, name: &str) -> Option<&program::Kernel> {
        let analyse = || BUILDER.footprints(&Vec::from_iter(&self.objects()?));
        let kernels = self.kernels.get_or_init(|| analyse().unwrap_or_default());
        kernels.iter().find(|kernel| kernel.name == name)
    }

    /// Adds the text of its line to `place`, a file and line that a report cites, if the line is in
    /// the program's own source.
    pub fn quote(&self, place: &Place) -> Place {
        // With `-g`, the builder gives the compiler a copy of the source in a file. So a place is
        // in the program's own source if its file holds that text, or cannot be read.
        match &self.input {
            Input::Source { text, .. }
                if std::fs::read(&place.file).map_or(true, |copy| copy == **text) =>
            {
                let line =
                    text.split(|&byte| byte == b'\n').nth((place.line as usize).saturating_sub(1));
                let text = String::from_utf8_lossy(line.unwrap_or_default()).trim_end().into();
                Place { file: "<source>".into(), text, ..place.clone() }
            }
            _ => place.clone(),
        }
    }
}
