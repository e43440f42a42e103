//! Tests of how launches are joined to their programs and their *variants* (a kernel's code for
//! some facts of its launch), on made-up recordings.

use std::time::Duration;

use sluice_abi::compile::{Simd, Target, Variant};
use sluice_abi::facts::{Facts, Geometry, KnownArgument};
use sluice_abi::image::{Access, ImageType, Shape};
use sluice_abi::observe::LoadedCode;
use sluice_abi::program::{Argument, ArgumentKind};
use sluice_record::trace::{Definition, Record};

use super::{LAUNCH, MS, PROGRAM, Recording};
use crate::kernels::{Detail, text};
use crate::{Kernel, Remark};

/// The driver has loaded a variant for groups of `side`, and for a known integer and image.
pub fn loaded(module: u64, side: u32, compile_milliseconds: Option<u64>) -> Record<'static> {
    let argument = |name: &str, kind| Argument {
        kind,
        offset: 0,
        size: 4,
        is_integer: true,
        is_stride: false,
        filter: sluice_abi::program::Filter::Never,
        name: name.into(),
        type_name: "int".into(),
        qualifiers: String::new(),
    };
    let image = ImageType { shape: Shape::Image2d, is_depth: false, access: Access::Read };
    let geometry =
        Geometry { group: Some([side, 1, 1]), has_no_offset: true, ..Geometry::default() };
    let values = [(0, 0xFFFF_FFFD), (1, 0xDEB5_0410)];
    let arguments = values.map(|(index, value)| KnownArgument { index, value }).into();
    let facts = Facts { geometry, arguments };
    let code = Box::new(LoadedCode {
        target: Target::Cpu { simd: Simd::Sse, width: None },
        variant: Some(Variant { kernel: "blur".into(), facts, sub_group_size: None }),
        arguments: vec![
            argument("n", ArgumentKind::Value),
            argument("in", ArgumentKind::Image(image)),
        ],
        compile_time: compile_milliseconds.map(Duration::from_millis),
    });
    Record::Defined { time: 0, definition: Definition::Loaded { module, code } }
}

impl Recording {
    /// Gives the one program handle to a new program.
    fn build(&mut self, text: &'static [u8]) {
        let (program, headers, directory) = (PROGRAM, Vec::new(), "/".into());
        let built = Definition::Built { program, options: b"", headers, directory };
        let definitions = [Definition::Source { program, text }, built];
        self.records.extend(definitions.map(|definition| Record::Defined { time: 0, definition }));
    }

    /// Gives the one module handle to new code, and launches that for so many milliseconds.
    fn run(&mut self, side: u32, compile_milliseconds: Option<u64>, milliseconds: u64) {
        self.records.push(loaded(1, side, compile_milliseconds));
        let command = self.enqueue(LAUNCH, 2, [0, 10], [0, 10, 10 + milliseconds * MS]);
        self.records.push(Record::Dispatched { command, module: 1, local_size: [side, 1, 1] });
    }
}

#[test]
fn kernels_are_told_apart_by_their_sources_though_handles_are_used_again() {
    let mut recording = Recording::new();
    recording.build(b"one");
    recording.run(32, None, 1);
    recording.run(64, Some(30), 2);
    recording.build(b"two");
    recording.run(64, None, 4);
    recording.build(b"one");
    recording.run(64, None, 3);
    let mut kernels = Kernel::all_in(&[recording.read()]);
    for variant in kernels.iter_mut().flat_map(|kernel| &mut kernel.variants) {
        variant.outcome = "vectorised".into();
    }
    let remark =
        |line| Remark { file: None, line, message: "gathers".into(), text: "a[\x1b]".into() };
    kernels[1].variants[0].remarks = [7, 7, 7, 7, 8, 9].map(remark).into();
    let expected = "  blur: 3 launches, 6.00 ms
    a range of 1024 in groups of 64, the driver's choice: 2 launches, 5.00 ms
    a range of 1024 in groups of 32, the driver's choice: 1 launch, 1.00 ms
    variant for groups of 64×1×1, no offset, `n` = -3, `in` is RGBA FLOAT
      compiled in 30.0 ms; 2 launches, 5.00 ms
      vectorised
    variant for groups of 32×1×1, no offset, `n` = -3, `in` is RGBA FLOAT
      from the cache; 1 launch, 1.00 ms
      vectorised
  blur: 1 launch, 4.00 ms
    a range of 1024 in groups of 64, the driver's choice: 1 launch, 4.00 ms
    variant for groups of 64×1×1, no offset, `n` = -3, `in` is RGBA FLOAT
      from the cache; 1 launch, 4.00 ms
      vectorised
      line 7: gathers
      line 7: gathers
      line 7: gathers
      line 7: gathers
        | a[\u{fffd}]
      line 8: gathers
        | a[\u{fffd}]
      and 1 more remark";
    let found = text(&kernels, Detail::BRIEF).join("\n");
    assert!(found == expected, "{found}");
}

#[test]
fn a_kernel_with_many_sizes_lists_the_slowest_and_counts_the_rest() {
    let mut recording = Recording::new();
    (1..=100).for_each(|side| recording.run(side, None, side.into()));
    let kernels = Kernel::all_in(&[recording.read()]);
    let [brief, full] = [Detail::BRIEF, Detail::FULL].map(|detail| text(&kernels, detail));
    assert!(brief[1].contains("in groups of 100,"), "{brief:?}");
    assert_eq!([&brief[4], &full[21]], ["    and 97 more sizes", "    and 80 more sizes"]);
}
