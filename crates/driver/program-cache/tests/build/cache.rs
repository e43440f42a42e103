//! Tests of the disk cache: what is a hit, and what happens when its files are damaged, unwritable
//! or open to other users. `StandIn` is a builder whose compiler is a script that counts its runs.
//! Its `hits` builds a program, and returns whether that started no compiler.
//!
//! `answer` sets the script's response, and `success(files)` is a response that depends on those
//! files as they are at that moment. `install` replaces the compiler with another release. An
//! *entry* is a stored response. `in_own_process` runs a test again alone in a new process, with
//! the given environment variables.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Barrier;
use std::thread;

use sluice_abi::compile::Response;

use crate::stand_in::{CPU, GPU, StandIn, in_own_process, success};

fn only_entry(stand_in: &StandIn) -> PathBuf {
    let [entry] = stand_in.entries().try_into().unwrap();
    entry
}

#[test]
fn a_hit_starts_no_compiler_and_replays_the_log() {
    let stand_in = StandIn::new();
    let mut first = stand_in.build();
    let executable = first.product.as_mut().and_then(|it| it.executable.as_mut()).unwrap();
    assert!(executable.compile_time.take().is_some());
    assert_eq!(first, stand_in.build());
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
fn an_entry_serves_every_directory_whose_headers_are_the_same() {
    in_own_process(&[], || {
        let stand_in = StandIn::new();
        let visits = [(None, false), (None, true), (Some("x"), false), (Some("x"), true)];
        for (visit, (header, seen_before)) in visits.into_iter().enumerate() {
            let directory = stand_in.path(&visit.to_string());
            fs::create_dir(&directory).unwrap();
            std::env::set_current_dir(directory).unwrap();
            if let Some(text) = header {
                fs::write("header.h", text).unwrap();
            }
            stand_in.answer(&success(&[".".as_ref(), "./header.h".as_ref()]));
            assert_eq!(stand_in.hits(), seen_before, "visit {visit}");
        }
    });
}

#[test]
fn failures_and_results_that_cannot_be_reused_are_not_kept() {
    let failure = Response { output: None, ..success(&[]) };
    // A response has no list of dependencies if its source uses the date or the time.
    let dated = Response { dependencies: None, ..success(&[]) };
    for response in [failure, dated] {
        let stand_in = StandIn::new();
        stand_in.answer(&response);
        assert_eq!(stand_in.build().log, stand_in.build().log);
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
fn an_entry_under_anothers_name_is_a_miss() {
    let stand_in = StandIn::new();
    stand_in.build();
    stand_in.builder.build(b"other", b"", &CPU).unwrap();
    let [first, second] = stand_in.entries().try_into().unwrap();
    for (from, to) in [(&first, &stand_in.path("aside")), (&second, &first)] {
        fs::rename(from, to).unwrap();
    }
    fs::rename(stand_in.path("aside"), second).unwrap();
    assert!(!stand_in.hits() && stand_in.hits());
}

/// Runs `body` in a process that has `tests/NAME.c` preloaded.
fn with_preloaded(name: &str, body: impl FnOnce()) {
    let (folder, library) = (env!("CARGO_TARGET_TMPDIR"), format!("{name}.so"));
    if std::env::var_os("IN_OWN_PROCESS").is_none() {
        let source = format!("{}/tests/{name}.c", env!("CARGO_MANIFEST_DIR"));
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", &source, "-o", &library]).current_dir(folder);
        assert!(compiler.status().unwrap().success());
    }
    in_own_process(&[("LD_LIBRARY_PATH", folder), ("LD_PRELOAD", &library)], body);
}

#[test]
fn no_code_is_mapped_from_where_another_machine_could_delete_it() {
    with_preloaded("network_disk", || {
        let stand_in = StandIn::new();
        assert_eq!(stand_in.build().product.unwrap().executable.unwrap().file, None);
        assert!(stand_in.hits());
    });
}

#[test]
fn builds_at_once_do_not_replace_each_others_code() {
    let stand_in = StandIn::new();
    stand_in.build();
    let start = Barrier::new(8);
    let open_code = || {
        start.wait();
        fs::File::open(stand_in.build().product.unwrap().executable.unwrap().file.unwrap()).unwrap()
    };
    for _ in 0..50 {
        fs::remove_dir_all(stand_in.path("cache/code")).unwrap();
        let files = thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(open_code)).map(|build| build.join().unwrap())
        });
        assert!(files.iter().all(|file| file.metadata().unwrap().nlink() > 0));
    }
}

#[test]
fn a_full_disk_costs_a_rebuild_and_leaves_no_part_of_a_file() {
    with_preloaded("full_disk", || {
        let stand_in = StandIn::new();
        assert!(!stand_in.hits() && !stand_in.hits());
        assert_eq!(stand_in.build().product.unwrap().executable.unwrap().file, None);
        assert_eq!(stand_in.files(), [stand_in.path("cache/sluice-cache.size")]);
    });
}

#[test]
fn a_read_only_home_still_gives_what_it_has() {
    in_own_process(&[], || {
        let (cold, warm) = (StandIn::new(), StandIn::new());
        warm.build();
        let folders = [cold.path(""), warm.path("cache")];
        let set_mode = |mode| {
            folders
                .iter()
                .for_each(|it| fs::set_permissions(it, Permissions::from_mode(mode)).unwrap())
        };
        cold.build();
        fs::remove_dir_all(cold.path("cache")).unwrap();
        set_mode(0o500);
        // Root would write there anyway, so this thread gives up its capabilities.
        // SAFETY: these are the header and the two empty sets that version 3 of the call reads.
        assert_eq!(unsafe { libc::syscall(libc::SYS_capset, &[0x2008_0522, 0], &[0; 6]) }, 0);

        assert!(!cold.hits() && !cold.hits() && warm.hits());
        assert!(warm.builder.build(b"other", b"-g", &CPU).unwrap().product.is_some());
        assert_eq!((cold.entries().len(), warm.entries().len()), (0, 1));
        set_mode(0o700);
    });
}

#[test]
fn a_directory_that_others_may_write_is_neither_read_nor_written() {
    for mode in [0o770, 0o707, 0o1777] {
        let stand_in = StandIn::new();
        stand_in.build();
        let before = stand_in.files();
        fs::set_permissions(stand_in.path("cache"), Permissions::from_mode(mode)).unwrap();
        assert!(stand_in.cache.is_distrusted() && !stand_in.hits());
        stand_in.builder.build(b"other", b"-g", &CPU).unwrap();
        assert_eq!(stand_in.files(), before);
    }
}

#[test]
fn another_users_directory_is_not_trusted() {
    let stand_in = StandIn::new();
    stand_in.build();
    assert!(!stand_in.cache.is_distrusted());
    // Only root can give a directory away, and for anyone else root's will do.
    if chown(stand_in.path("cache"), Some(65534), None).is_err() {
        fs::remove_dir_all(stand_in.path("cache")).unwrap();
        symlink("/usr/share", stand_in.path("cache")).unwrap();
    }
    assert!(stand_in.cache.is_distrusted() && !stand_in.hits());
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
fn code_and_source_are_kept_as_files_and_mended() {
    let stand_in = StandIn::new();
    let files = || {
        let code = stand_in.build().product.unwrap().executable.unwrap().file;
        [code.unwrap(), stand_in.last_request().options.debug_source.unwrap().into()]
    };
    for damaged in ["", "nat", "NATIVE"] {
        files().iter().for_each(|file| fs::write(file, damaged).unwrap());
        assert_eq!(files().map(|file| fs::read_to_string(file).unwrap()), ["native", "source"]);
    }
}

#[test]
fn no_code_is_loaded_from_where_others_could_replace_it() {
    for directory in ["", "cache", "cache/code"] {
        let stand_in = StandIn::new();
        stand_in.build();
        fs::set_permissions(stand_in.path(directory), Permissions::from_mode(0o777)).unwrap();
        assert_eq!(stand_in.build().product.unwrap().executable.unwrap().file, None);
    }
}
