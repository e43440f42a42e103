//! The fuzz target for the decoder of program binaries, which applications store and pass back. An
//! input is a binary with no checksum, which is added here. What decodes must encode to the same
//! bytes, and must be refused once damaged.

use sluice_program_cache::Binary;

use crate::samples::{TARGETS, damaged, executables, sealed};

/// The identity of a made-up compiler. A binary's native code is used only by the compiler that
/// made it, and only for its own target: the CPU or the GPU of `TARGETS`.
const COMPILER: [u8; 32] = [7; 32];

/// Returns whether the input decodes. `sealed` appends the checksum, and `damaged` flips one bit.
pub fn check(body: &[u8]) -> bool {
    let bytes = sealed(body);
    let Ok(binary) = Binary::decode(&bytes) else { return false };
    assert_eq!(binary.encode(), bytes, "a binary has one encoding");
    assert!(Binary::decode(body).is_err() && Binary::decode(&damaged(&bytes)).is_err());

    let codes = TARGETS.iter().filter_map(|target| binary.native_code(&COMPILER, target));
    let codes: Vec<_> = codes.collect();
    assert!(codes.len() <= 1, "native code is for one target");
    for code in codes {
        let encoded = postcard::to_stdvec(&code).unwrap();
        assert!(encoded.len() <= body.len(), "decoding does not enlarge the data");
        assert_eq!(postcard::from_bytes(&encoded), Ok(code));
    }
    true
}

/// Valid inputs: a magic string, the format's version and the kind (1 for an object, 2 for a
/// library, 4 for an executable), and then the options, the bitcode and the native code, each after
/// its length.
pub fn seeds() -> Vec<Vec<u8>> {
    let format_1 = |kind: u8, native: &[u8]| {
        let mut bytes = [b"SLUICEPB\x01\0\0\0".as_slice(), &[kind, 0, 0, 0]].concat();
        for section in [b"-cl-std=CL2.0".as_slice(), b"BC\xc0\xde", native] {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
        }
        bytes
    };
    let natives = TARGETS.iter().zip(executables());
    let natives = natives.map(|native| postcard::to_extend(&native, COMPILER.to_vec()).unwrap());
    natives.map(|native| format_1(4, &native)).chain([format_1(1, &[]), format_1(2, &[])]).collect()
}
