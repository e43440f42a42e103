//! Tests the options of `sluice check`, its exit status and the form of its report, and that it
//! copes with unusual loaders and with programs that end abruptly. The *layer* is the library that
//! it puts between the program and the driver, and a *finding* is a mistake that it reports.
//!
//! `Scratch` is a test's temporary directory, in which it compiles C programs and runs the command,
//! and `Checked` is the output and the JSON report of one run. The command exits with 66 if it has
//! findings, and with 125 if it fails itself. A *bundle* is Sluice's release archive, unpacked.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::{Checked, SLUICE, Scratch, programs_directory};

macro_rules! trials {
    ($($test:ident)*) => {
        pub fn trials() -> Vec<Trial> {
            vec![$(Trial::test(concat!("command::", stringify!($test)), || {
                $test(&Scratch::new());
                Ok(())
            })),*]
        }
    };
}

trials! {
    the_report_quotes_both_lines
    an_allowed_kind_is_silent
    the_exit_status_is_otherwise_the_programs
    a_program_without_opencl_is_not_called_clean
    mistakes_in_the_options_stop_the_run
    a_program_without_lines_is_reported_by_function
    a_loader_without_layers_is_served_too
    calls_through_a_second_loader_are_seen
    a_loader_that_is_starting_is_not_called_back
    a_loader_may_be_closed_and_opened_again
    a_run_that_is_not_all_recorded_is_not_called_clean
    a_run_that_stops_short_is_not_called_clean
    a_layer_that_is_not_preloaded_says_what_it_misses
    a_handler_and_a_thread_may_come_before_the_layer
    a_bundle_may_lie_in_a_path_with_spaces
    a_source_in_latin_1_with_crlf_is_quoted
}

fn buggy_source() -> PathBuf {
    programs_directory().join("host-memory-reused/stack_array_changed.c")
}

fn check(scratch: &Scratch, options: &[&str], program: &Path) -> Checked {
    scratch.run(scratch.check(SLUICE.as_ref()).args(options).arg(program))
}

#[track_caller]
fn assert_found(checked: &Checked, text: &str) {
    assert_eq!(checked.output.status.code(), Some(66), "{}", checked.errors);
    assert!(checked.errors.contains(text), "{}", checked.errors);
}

fn the_report_quotes_both_lines(scratch: &Scratch) {
    let mut command = scratch.check(SLUICE.as_ref());
    command
        .arg(scratch.compile(&buggy_source(), &[]))
        .current_dir(buggy_source().with_file_name(""));
    assert_eq!(scratch.run(&mut command).errors, include_str!("report.txt"));
}

fn an_allowed_kind_is_silent(scratch: &Scratch) {
    let program = scratch.compile(&buggy_source(), &[]);
    let checked =
        check(scratch, &["--allow", "deadlock", "--allow", "host-memory-reused"], &program);
    assert!(checked.output.status.success() && checked.list("findings").is_empty());
    assert_eq!(checked.errors, "sluice: no mistakes found\n");
    assert_found(&check(scratch, &["--allow", "deadlock"], &program), "1 mistake found");
}

fn the_exit_status_is_otherwise_the_programs(scratch: &Scratch) {
    let shell = |script| scratch.run(scratch.check(SLUICE.as_ref()).args(["sh", "-c", script]));
    assert_eq!(shell("clinfo --list; exit 42").output.status.code(), Some(42));
    let killed =
        Command::new(SLUICE).args(["check", "sh", "-c", "kill -TERM $$"]).output().unwrap();
    assert_eq!(killed.status.signal(), Some(15));
    assert!(String::from_utf8_lossy(&killed.stderr).contains("ended by signal 15"), "{killed:?}");
}

fn a_program_without_opencl_is_not_called_clean(scratch: &Scratch) {
    let checked = check(scratch, &[], "true".as_ref());
    assert!(checked.errors.starts_with("sluice: nothing was checked: "), "{}", checked.errors);
    assert!(!checked.errors.contains("no mistakes") && checked.list("unchecked").len() == 1);
}

fn mistakes_in_the_options_stop_the_run(_: &Scratch) {
    for (options, status, message) in [
        (["--allow", "typo"], 2, "host-read-too-early"),
        (["--platform", "no such"], 125, "no platform matches `no such`; there are `Sluice`"),
        (["--json", "/no/such/file"], 125, "cannot write `/no/such/file`"),
        (["--", "no-such-program"], 127, "cannot run `no-such-program`"),
    ] {
        let output =
            Command::new(SLUICE).arg("check").args(options).args(["echo", "ran"]).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert!(
            output.stdout.is_empty() && String::from_utf8_lossy(&output.stderr).contains(message),
            "{output:?}"
        );
    }
}

fn a_program_without_lines_is_reported_by_function(scratch: &Scratch) {
    let checked = check(scratch, &[], &scratch.compile(&buggy_source(), &["-g0"]));
    assert_found(&checked, ", in `main`");
    assert_found(&checked, "compile the program with `-g`");
}

/// The program is linked with a loader of its own, which knows only `OCL_ICD_FILENAMES`.
fn a_loader_without_layers_is_served_too(scratch: &Scratch) {
    let source = programs_directory().join("../old_loader.c");
    for platform in ["sluice", "pocl"] {
        let checked = check(scratch, &["--platform", platform], &scratch.compile(&source, &[]));
        assert_found(&checked, "error[host-read-too-early]");
    }
}

fn calls_through_a_second_loader_are_seen(scratch: &Scratch) {
    let program = scratch.compile(&programs_directory().join("../two_loaders.c"), &[]);
    for arguments in [&[][..], &["start both"]] {
        let mut command = scratch.check(SLUICE.as_ref());
        command.arg(&program).args(arguments).current_dir(scratch.path(""));
        assert_found(&scratch.run(&mut command), "error[host-read-too-early]");
    }
}

/// For loaders without layers, the layer is also listed as a driver, which makes two. It passes
/// calls of `clGetExtensionFunctionAddress` on to the next library that has one, so the imitation
/// loader is built as a library.
fn a_loader_that_is_starting_is_not_called_back(scratch: &Scratch) {
    let (source, loader) =
        (programs_directory().join("../starting_loader.c"), scratch.path("loader.so"));
    fs::rename(scratch.compile(&source, &["-shared", "-fPIC"]), &loader).unwrap();
    let checked = check(scratch, &[], &scratch.compile(&loader, &[]));
    assert_eq!(String::from_utf8_lossy(&checked.output.stdout), "started 2 drivers\n");
}

fn a_loader_may_be_closed_and_opened_again(scratch: &Scratch) {
    let source = programs_directory().join("../closed_loader.c");
    let checked = check(scratch, &[], &scratch.compile(&source, &["-Wl,--as-needed"]));
    assert_eq!(String::from_utf8_lossy(&checked.output.stdout), "0\n0\n0\n", "{}", checked.errors);
}

fn a_run_that_is_not_all_recorded_is_not_called_clean(scratch: &Scratch) {
    let script = "ulimit -f 100; clinfo --list";
    let checked = scratch.run(scratch.check(SLUICE.as_ref()).args(["sh", "-c", script]));
    assert_eq!(checked.output.status.code(), Some(125), "{}", checked.errors);
    assert!(!checked.errors.contains("no mistakes"), "{}", checked.errors);
    assert!(checked.json["unchecked"].to_string().contains("not all could be recorded"));
}

fn a_run_that_stops_short_is_not_called_clean(scratch: &Scratch) {
    let program = scratch.compile(&programs_directory().join("../endings.c"), &[]);
    let unfinished = "crashed, was killed, called `exec` or `_exit`";
    // The shell hides how its child has ended.
    for (script, why) in [
        ("\"$0\" exit; true", None),
        ("\"$0\" _exit; true", Some(unfinished)),
        ("\"$0\" exec; true", Some(unfinished)),
        ("\"$0\" kill; true", Some(unfinished)),
        ("\"$0\" crash; \"$0\" exit", Some(unfinished)),
        ("\"$0\" kernel; true", Some("without waiting for a kernel")),
        ("exec \"$0\" interrupt", Some("was interrupted")),
    ] {
        let checked = check(scratch, &["sh", "-c", script], &program);
        let shown = format!("{script}: {}", checked.errors);
        assert!(checked.output.status.success(), "{shown}");
        assert_eq!(checked.errors.contains("no mistakes"), why.is_none(), "{shown}");
        assert_eq!(checked.json["complete"], why.is_none(), "{shown}");
        assert!(
            why.is_none_or(|why| checked.json["unchecked"].to_string().contains(why)),
            "{shown}"
        );
    }
}

fn a_layer_that_is_not_preloaded_says_what_it_misses(scratch: &Scratch) {
    let source = programs_directory().join("host-memory-reused/correct_source_only_read.c");
    let checked = check(scratch, &["env", "-u", "LD_PRELOAD"], &scratch.compile(&source, &[]));
    assert!(checked.output.status.success() && checked.json["complete"] == false);
    assert!(checked.errors.contains("calls of `free` cannot be seen"), "{}", checked.errors);
}

fn a_handler_and_a_thread_may_come_before_the_layer(scratch: &Scratch) {
    let (source, library) =
        (programs_directory().join("../early_handler.c"), scratch.path("early.so"));
    fs::rename(scratch.compile(&source, &["-shared", "-fPIC"]), &library).unwrap();
    let checked = check(scratch, &[], &scratch.compile(&library, &[]));
    assert_eq!(String::from_utf8_lossy(&checked.output.stdout), "done\n", "{}", checked.errors);
    assert_found(&checked, "error[host-read-too-early]");
}

fn a_bundle_may_lie_in_a_path_with_spaces(scratch: &Scratch) {
    let parts = [
        ("sluice", "bin"),
        ("libsluice_icd.so", "lib/sluice"),
        (sluice_record::LAYER_NAME, "lib/sluice"),
    ];
    for (name, directory) in parts {
        fs::create_dir_all(scratch.path(directory)).unwrap();
        fs::hard_link(Path::new(SLUICE).with_file_name(name), scratch.path(directory).join(name))
            .unwrap();
    }
    let program =
        scratch.compile(&programs_directory().join("host-memory-reused/heap_array_freed.c"), &[]);
    assert_found(
        &scratch.run(scratch.check(&scratch.path("bin/sluice")).arg(program)),
        "freed here",
    );
}

fn a_source_in_latin_1_with_crlf_is_quoted(scratch: &Scratch) {
    let text = fs::read_to_string(buggy_source()).unwrap().replace('\n', "\r\n");
    let (before, after) = text.split_once("data[2] =").unwrap();
    let source = scratch.path("caf\u{e9} \"x\".c");
    fs::write(&source, [before.as_bytes(), b"/* caf\xe9 */ data[2] =", after.as_bytes()].concat())
        .unwrap();
    let checked = check(scratch, &[], &scratch.compile(&source, &[]));
    assert_found(&checked, "*/ data[2] = 30;\n");
    assert_eq!(checked.list("findings")[0]["locations"][0]["file"], source.to_str().unwrap());
}
