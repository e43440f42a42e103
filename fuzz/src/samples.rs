//! Sample executables and checksums, for the fuzz targets of program binaries and of cache entries.

use sluice_abi::compile::{Simd, Target};
use sluice_abi::cpu::CpuKernel;
use sluice_abi::program::{Argument, ArgumentKind, Executable, Kernel, Program};

pub const TARGETS: [Target; 2] =
    [Target::Cpu { simd: Simd::Avx2, width: None }, Target::Gpu { capability: 90 }];

/// Two compiled programs: one with no kernel, and one with a kernel and a block (the code of a
/// child kernel). The values are arbitrary, and only give the decoders fields to read.
pub fn executables() -> [Executable; 2] {
    let argument = |kind| Argument {
        is_integer: false,
        is_stride: false,
        filter: sluice_abi::program::Filter::Never,
        kind,
        offset: 8,
        size: 8,
        name: "out".into(),
        type_name: "int*".into(),
        qualifiers: "const".into(),
    };
    let kinds = [ArgumentKind::Global { may_write: true }, ArgumentKind::Local];
    let kernel = Kernel {
        name: "run".into(),
        arguments: kinds.map(argument).into(),
        required_group: Some([64, 1, 1]),
        formats: vec![b"%d\n".into()],
        cpu: CpuKernel { candidate_widths: vec![8, 1], ..CpuKernel::default() },
        ..Kernel::default()
    };
    [vec![], vec![kernel, Kernel { is_block: true, ..Kernel::default() }]].map(|kernels| {
        let program = Program { kernels, ..Program::default() };
        Executable { code: b"\x7fELF".into(), program, ..Executable::default() }
    })
}

/// `body` with the right checksum, which a fuzzer would never find.
pub fn sealed(body: &[u8]) -> Vec<u8> {
    [body, blake3::hash(body).as_bytes()].concat()
}

/// `sealed` with one bit changed, which its checksum picks.
pub fn damaged(sealed: &[u8]) -> Vec<u8> {
    let bit = usize::from_le_bytes(*sealed.last_chunk().unwrap()) % (sealed.len() * 8);
    let mut bytes = sealed.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}
