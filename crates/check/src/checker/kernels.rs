//! Which bytes of its arguments a launch reads and writes.
//!
//! Sluice's compiler says, whatever the driver. It is run only when two commands that nothing
//! orders share a buffer, so most programs never start it.

use std::ffi::OsString;
use std::sync::{Arc, LazyLock, OnceLock};

use sluice_abi::footprint::Mode;
use sluice_abi::image::Access;
use sluice_abi::observe::Place;
use sluice_abi::program::{self, ArgumentKind};
use sluice_build::{Binary, Builder};
use smallvec::SmallVec;

use super::extent::Inputs;
use super::objects::Memory;
use crate::command::NdRange;
use crate::findings;
use crate::region::Region;

type Text = Arc<[u8]>;

static BUILDER: LazyLock<Builder> =
    LazyLock::new(|| Builder::installed(sluice_settings::get().cache_path()));

/// A program object: its source if it has any, and what it was last built into.
pub struct Origin {
    text: Option<Text>,
    code: Arc<Code>,
}

/// What a program was built from.
#[derive(Default)]
pub struct Code {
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
    Linked(Vec<Arc<Code>>),
}

impl Origin {
    pub fn source(text: Vec<u8>) -> Self {
        Self { text: Some(text.into()), code: Arc::default() }
    }

    pub fn built(code: Code) -> Self {
        Self { text: None, code: code.into() }
    }

    pub fn text(&self) -> Option<Text> {
        self.text.clone()
    }

    pub fn code(&self) -> Arc<Code> {
        self.code.clone()
    }

    pub fn build(&mut self, options: &[u8], headers: Vec<(OsString, Text)>) {
        if let Some(text) = self.text() {
            let input = Input::Source { text, options: options.into(), headers };
            self.code = Code { input, ..Code::default() }.into();
        }
    }
}

impl Code {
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

    fn objects(&self) -> Option<Vec<Binary>> {
        match &self.input {
            Input::Unknown => None,
            Input::Source { text, options, headers } => {
                let headers: Vec<_> =
                    headers.iter().map(|(name, text)| (name.clone(), &**text)).collect();
                let built =
                    BUILDER.compile(text, &headers, &[options, &b" -g -w"[..]].concat()).ok()?;
                Some(vec![built.product?.binary])
            }
            Input::Binary(binary) => Some(vec![binary.clone()]),
            Input::Linked(inputs) => Some(
                inputs.iter().map(|input| input.objects()).collect::<Option<Vec<_>>>()?.concat(),
            ),
        }
    }

    fn kernel(&self, name: &str) -> Option<&program::Kernel> {
        let analyse = || BUILDER.footprints(&Vec::from_iter(&self.objects()?));
        let kernels = self.kernels.get_or_init(|| analyse().unwrap_or_default());
        kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The place with the text of its line, if that is in the program's own source.
    fn quote(&self, place: &Place) -> Place {
        // With `-g`, the builder gives the compiler a copy of the text in a file.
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

/// A kernel object. Launches share its arguments until the program changes one.
#[derive(Clone)]
pub struct Kernel {
    pub name: Arc<str>,
    code: Arc<Code>,
    arguments: Arc<Vec<Argument>>,
}

#[derive(Clone, Default, PartialEq)]
struct Argument {
    bytes: SmallVec<[u8; 8]>,
    memory: Option<Memory>,
}

impl Kernel {
    pub fn new(name: String, code: Arc<Code>) -> Self {
        Self { name: name.into(), code, arguments: Arc::default() }
    }

    pub fn set_argument(&mut self, index: usize, bytes: &[u8], memory: Option<Memory>) {
        let argument = Argument { bytes: bytes.into(), memory };
        if self.arguments.get(index) != Some(&argument) {
            let arguments = Arc::make_mut(&mut self.arguments);
            arguments.resize(arguments.len().max(index + 1), Argument::default());
            arguments[index] = argument;
        }
    }

    /// The arguments that may be memory, with their indices.
    pub fn memories(&self) -> impl Iterator<Item = (usize, Memory)> {
        self.arguments.iter().enumerate().filter_map(|(index, it)| Some((index, it.memory?)))
    }
}

pub struct Launch {
    kernel: Kernel,
    range: NdRange,
    /// For each argument.
    parts: OnceLock<Vec<OnceLock<Vec<Part>>>>,
}

/// Bytes of a storage that a launch may touch.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub region: Region,
    pub mode: Mode,
    /// The index of the access in the kernel's footprint.
    pub access: Option<usize>,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        let (own, its) = (&self.kernel, &other.kernel);
        Arc::ptr_eq(&own.code, &its.code)
            && (self.range, &own.name, &own.arguments) == (other.range, &its.name, &its.arguments)
    }
}

impl Launch {
    pub fn new(kernel: Kernel, range: NdRange) -> Self {
        Self { kernel, range, parts: OnceLock::new() }
    }

    fn description(&self) -> Option<&program::Kernel> {
        self.kernel.code.kernel(&self.kernel.name)
    }

    pub fn argument_name(&self, argument: usize) -> Option<&str> {
        Some(&self.description()?.arguments.get(argument)?.name)
    }

    /// Where in the kernel a part is touched.
    pub fn place(&self, part: &Part) -> Option<Place> {
        let access = &self.description()?.footprint.as_ref()?.accesses[part.access?];
        access.place.as_ref().map(|place| self.kernel.code.quote(place))
    }

    pub fn parts(&self, argument: usize) -> &[Part] {
        let all = self
            .parts
            .get_or_init(|| self.kernel.arguments.iter().map(|_| OnceLock::new()).collect());
        all[argument].get_or_init(|| self.find_parts(argument).unwrap_or_default())
    }

    fn find_parts(&self, argument: usize) -> Option<Vec<Part>> {
        let Memory { window, is_write_only, .. } = self.kernel.arguments[argument].memory?;
        let whole = |writes| {
            let mode = if writes { Mode::Write } else { Mode::Read };
            Some(vec![Part { region: window, mode, access: None }])
        };
        let Some(kernel) = self.description() else {
            let text = format!(
                "Sluice could not compile kernel `{}`, so it was taken to write only the buffers \
                 made with `CL_MEM_WRITE_ONLY`",
                self.kernel.name
            );
            findings::notice(&text, None);
            return whole(is_write_only);
        };
        match kernel.arguments.get(argument)?.kind {
            ArgumentKind::Image(image) => return whole(image.access != Access::Read),
            ArgumentKind::Global { .. } | ArgumentKind::Constant => {}
            _ => return None,
        }
        let mut block = vec![0; kernel.argument_bytes as usize];
        for (declared, given) in kernel.arguments.iter().zip(&*self.kernel.arguments) {
            let slot = block.iter_mut().skip(declared.offset as usize).take(declared.size as usize);
            slot.zip(&given.bytes).for_each(|(slot, byte)| *slot = *byte);
        }
        let footprint = kernel.footprint.as_ref()?;
        let local = self.range.local.or(kernel.required_group.map(|sizes| sizes.map(u64::from)));
        let mut inputs = Inputs::new(footprint, &block, NdRange { local, ..self.range });
        let mut parts = Vec::<Part>::new();
        for (index, access) in footprint.accesses.iter().enumerate() {
            if access.argument as usize == argument
                && let Some(region) = inputs.extent(access, window.width)
                && let (region, mode) = (region.shifted(window.start), access.mode)
                && !parts.iter().any(|part| (part.region, part.mode) == (region, mode))
            {
                parts.push(Part { region, mode, access: Some(index) });
            }
        }
        Some(parts)
    }
}
