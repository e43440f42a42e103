use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use sluice_abi::compile::Response;

use crate::stand_in::{CPU, GPU, StandIn, in_own_process, success};

fn only_entry(stand_in: &StandIn) -> PathBuf {
    let entries = fs::read_dir(stand_in.path("cache")).unwrap().map(|entry| entry.unwrap().path());
    let [entry] = entries.filter(|path| path.is_file()).collect::<Vec<_>>().try_into().unwrap();
    entry
}

#[test]
fn a_hit_starts_no_compiler_and_replays_the_log() {
    let stand_in = StandIn::new();
    assert_eq!(stand_in.build(), stand_in.build());
    assert_eq!(stand_in.runs(), 1);
}

#[test]
fn the_key_covers_source_options_target_and_compiler() {
    let stand_in = StandIn::new();
    stand_in.build();
    stand_in.builder.build(b"other", b"-g", &CPU).unwrap();
    stand_in.builder.build(b"source", b"-g -DA", &CPU).unwrap();
    stand_in.builder.build(b"source", b"-g", &GPU).unwrap();
    assert_eq!(stand_in.runs(), 4);
    assert!(stand_in.hits());
    stand_in.install("newer");
    assert!(!stand_in.hits());
}

#[test]
fn a_header_that_changes_goes_or_appears_is_a_miss() {
    let stand_in = StandIn::new();
    let header = stand_in.path("header.h");
    for contents in [Some("one"), Some("two"), None, Some("")] {
        match contents {
            Some(text) => fs::write(&header, text).unwrap(),
            None => fs::remove_file(&header).unwrap(),
        }
        stand_in.answer(&success(&[&header]));
        assert!(!stand_in.hits() && stand_in.hits(), "{contents:?}");
    }
}

#[test]
fn the_working_directory_matters_only_to_relative_paths() {
    in_own_process(&[], || {
        let (relative, plain) = (StandIn::new(), StandIn::new());
        for (directory, seen_before) in [("a", false), ("b", false), ("a", true), ("b", true)] {
            fs::create_dir_all(relative.path(directory)).unwrap();
            std::env::set_current_dir(relative.path(directory)).unwrap();
            fs::write("header.h", directory).unwrap();
            relative.answer(&success(&["header.h".as_ref()]));
            assert_eq!(relative.hits(), seen_before);
            plain.build();
        }
        assert_eq!(plain.runs(), 1);
    });
}

#[test]
fn failures_and_results_that_cannot_be_reused_are_not_kept() {
    let failure = Response { output: None, ..success(&[]) };
    let dated = Response { dependencies: None, ..success(&[]) };
    for response in [failure, dated] {
        let stand_in = StandIn::new();
        stand_in.answer(&response);
        assert_eq!(stand_in.build(), stand_in.build());
        assert_eq!(stand_in.runs(), 2);
    }
}

#[test]
fn a_damaged_entry_costs_one_rebuild() {
    let stand_in = StandIn::new();
    stand_in.build();
    let entry = only_entry(&stand_in);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[5] ^= 1;
    for damaged in [&[], &whole[..whole.len() - 1], &flipped] {
        fs::write(&entry, damaged).unwrap();
        assert!(!stand_in.hits() && stand_in.hits());
    }
}

#[test]
fn builds_go_on_without_a_usable_cache() {
    let stand_in = StandIn::new();
    fs::write(stand_in.path("cache"), "not a directory").unwrap();
    assert!(!stand_in.hits() && !stand_in.hits());
}

#[test]
fn entries_are_private_and_others_are_not_trusted() {
    let stand_in = StandIn::new();
    stand_in.build();
    let entry = only_entry(&stand_in);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(stand_in.path("cache")), mode(entry.clone())), (0o700, 0o600));

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert!(!stand_in.hits() && stand_in.hits());
}

#[test]
fn builds_of_one_program_at_once_leave_one_entry() {
    let stand_in = StandIn::new();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(stand_in.build().product.is_some()));
        }
    });
    only_entry(&stand_in);
    assert!(stand_in.hits());
}

#[test]
fn code_and_source_are_kept_as_files_and_mended() {
    let stand_in = StandIn::new();
    let files = || {
        let code = stand_in.build().product.unwrap().executable.unwrap().file;
        [code.unwrap(), stand_in.last_request().options.debug_source.unwrap().into()]
    };
    files().iter().for_each(|file| fs::write(file, "damaged").unwrap());
    assert_eq!(files().map(|file| fs::read_to_string(file).unwrap()), ["native", "source"]);
}

#[test]
fn no_code_is_loaded_from_where_others_could_replace_it() {
    for directory in ["cache", "cache/code"] {
        let stand_in = StandIn::new();
        stand_in.build();
        fs::set_permissions(stand_in.path(directory), Permissions::from_mode(0o777)).unwrap();
        assert_eq!(stand_in.build().product.unwrap().executable.unwrap().file, None);
    }
}
