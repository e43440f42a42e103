//! Tests of program binaries: their stored format, damage to it, and when their native code is
//! used. `StandIn` is a builder whose compiler is a script that counts its runs.
//!
//! Its `build` builds a fixed source with `-g` for the CPU, and `install` replaces its compiler
//! with another release. That compiler answers with the bitcode `bitcode`, and with the executable
//! that `assert_is_native` expects.

use sluice_abi::compile::Input;
use sluice_program_cache::{Binary, BinaryError, Kind, Stage, parse_options};

use crate::stand_in::{CPU, GPU, StandIn, assert_is_native};

/// Format 1, spelt as `docs/programs.md` gives it.
fn format_1(kind: u8, options_length: u64) -> Vec<u8> {
    let body = [
        b"SLUICEPB\x01\0\0\0".as_slice(),
        &[kind, 0, 0, 0],
        &options_length.to_le_bytes(),
        b"-g",
        b"\x07\0\0\0\0\0\0\0bitcode",
        b"\x03\0\0\0\0\0\0\0old",
    ]
    .concat();
    [body.as_slice(), blake3::hash(&body).as_bytes()].concat()
}

/// The options that are stored in `binary`, which must be shorter than 256 bytes.
fn options(binary: &Binary) -> Vec<u8> {
    let bytes = binary.encode();
    bytes[24..][..bytes[16].into()].into()
}

#[test]
fn format_1_never_changes() {
    for (code, kind) in [(1, Kind::Object), (2, Kind::Library), (4, Kind::Executable)] {
        let binary = Binary::decode(&format_1(code, 2)).unwrap();
        assert_eq!(binary.kind(), kind);
        assert_eq!(binary.encode(), format_1(code, 2));
    }
}

#[test]
fn stored_options_that_are_quoted_as_for_a_shell_still_load() {
    let stored = br#"-DA=x'y z' -DB=x'"y'"#;
    assert!(parse_options(stored, Stage::Compile).is_err());
    let body = [
        b"SLUICEPB\x01\0\0\0\x04\0\0\0".as_slice(),
        &(stored.len() as u64).to_le_bytes(),
        stored,
        b"\x07\0\0\0\0\0\0\0bitcode",
        &[0; 8],
    ]
    .concat();
    let binary = Binary::decode(&[&body, blake3::hash(&body).as_bytes().as_slice()].concat());
    let built = StandIn::new().builder.build_binary(&binary.unwrap(), b"", &CPU);
    let product = built.unwrap().product.unwrap();
    assert_eq!(options(&product.binary), stored);
    assert_is_native(product.executable);
}

#[test]
fn any_truncation_or_changed_byte_is_an_error() {
    let whole = format_1(4, 2);
    for at in 0..whole.len() {
        assert!(Binary::decode(&whole[..at]).is_err(), "cut at {at}");
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        assert!(Binary::decode(&changed).is_err(), "changed at {at}");
    }
}

#[test]
fn each_error_names_its_cause() {
    assert_eq!(Binary::decode(b"\x7fELF, another vendor's"), Err(BinaryError::Foreign));
    assert_eq!(Binary::decode(b"SLUICEPB\x02\0\0\0"), Err(BinaryError::Version(2)));
    for well_summed in [format_1(3, 2), format_1(4, 1), format_1(4, u64::MAX)] {
        assert_eq!(Binary::decode(&well_summed), Err(BinaryError::Damaged));
    }
}

#[test]
fn native_code_is_used_by_a_copy_of_the_same_compiler() {
    let stored = StandIn::new().build().product.unwrap().binary.encode();
    let elsewhere = StandIn::new();
    let built = elsewhere.builder.build_binary(&Binary::decode(&stored).unwrap(), b"", &CPU);
    let product = built.unwrap().product.unwrap();
    assert_is_native(product.executable);
    assert_eq!(product.binary.encode(), stored);
    assert_eq!(elsewhere.runs(), 0);
}

#[test]
fn another_target_or_compiler_rebuilds_from_the_bitcode_with_the_stored_options() {
    for (release, target) in [("", GPU), ("newer", CPU)] {
        let stand_in = StandIn::new();
        let binary = stand_in.build().product.unwrap().binary;
        stand_in.install(release);
        let built = stand_in.builder.build_binary(&binary, b"", &target).unwrap();

        let request = stand_in.last_request();
        assert_eq!(request.input, Input::Bitcode(vec![b"bitcode".to_vec().into()]));
        assert_eq!((request.options.switches, request.target), (vec!["-g".into()], Some(target)));
        assert_eq!(options(&built.product.unwrap().binary), b"-g");
    }
}

#[test]
fn building_an_object_makes_an_executable() {
    let object = Binary::decode(&format_1(1, 2)).unwrap();
    let built = StandIn::new().builder.build_binary(&object, b"-w", &CPU).unwrap();
    let binary = built.product.unwrap().binary;
    assert_eq!((binary.kind(), options(&binary)), (Kind::Executable, b"-w".into()));
}
