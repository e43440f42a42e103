//! Runs `sluice check` on each program under `programs/KIND/`, where KIND is a kind of mistake, and
//! compares the report with what the program's comments expect. A *finding* is one reported
//! mistake. Most programs run on Sluice and on PoCL, and those about host memory also with each of
//! the checker's fallbacks for trapping accesses to it: as without x86's memory protection keys,
//! and as without Linux's syscall user dispatch either.
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `// error[KIND]: TEXT` | There is a finding of that kind with `TEXT` in its message. There are no others. |
//! | `// ^ TEXT` | The line above is a location of a finding, with `TEXT` in its label. |
//! | `// help: TEXT` | The first finding has `TEXT` in its help. |
//! | `// count: N` | The first finding has this count. |
//! | `// unchecked: TEXT` | The summary says that this went unchecked. With `nothing`, the check is complete, where there are protection keys. |
//! | `// remark: TEXT` | The summary says this, though the check is complete. |
//! | `// flags: FLAGS` | More for the compiler. |
//! | `// launch: ITEMS GROUP` | It is only a kernel, which `launch.c` runs with these sizes. `zeroed` may follow. |
//! | `// needs: WHAT` | It is ignored without `breakpoints` in hardware, protection `keys`, or the `dispatch` of system calls. |
//! | `// only on: DRIVER` | It is run only there. |
//!
//! A program with no `error` is a correct one that resembles a faulty one. Every program must print
//! `done` as its last line, unless the checker ends it for a deadlock. A `.cl` file of the same
//! name may have `^` comments too. Programs run in their own directory.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use serde_json::Value;
use sluice_record::check::Kind;

use crate::{Checked, SLUICE, Scratch, programs_directory};

const ON_SLUICE: &str = "sluice";
const ON_POCL: &str = "pocl";
/// On Sluice, as on a machine that lacks protection keys.
const WITHOUT_KEYS: &str = "without_keys";
/// On Sluice, as on a system that cannot turn system calls into signals either.
const WITHOUT_DISPATCH: &str = "without_dispatch";

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for kind in Kind::ALL {
        let drivers: &[_] = match kind {
            Kind::Kernel(_) => &[ON_SLUICE],
            Kind::HostMemoryReused | Kind::HostReadTooEarly => {
                &[ON_SLUICE, ON_POCL, WITHOUT_KEYS, WITHOUT_DISPATCH]
            }
            _ => &[ON_SLUICE, ON_POCL],
        };
        let files = fs::read_dir(programs_directory().join(kind.name())).into_iter().flatten();
        for source in files.map(|entry| entry.unwrap().path()) {
            let text = fs::read_to_string(&source).unwrap();
            let is_included = source.extension().is_some_and(|it| it == "cl" || it == "h");
            if is_included && comments(&text, "launch: ").next().is_none() {
                continue;
            }
            let only = comments(&text, "only on: ").next();
            let needs = comments(&text, "needs: ").next();
            let cannot_run = needs.is_some_and(|what| !machine_has(what));
            for &driver in drivers.iter().filter(|&&it| only.is_none_or(|only| only == it)) {
                if needs.is_some() && driver == WITHOUT_DISPATCH {
                    continue;
                }
                let name =
                    format!("{driver}::{}::{}", kind.name(), source.file_stem().unwrap().display());
                let source = source.clone();
                let trial = Trial::test(name, move || {
                    test(&source, driver);
                    Ok(())
                });
                trials.push(trial.with_ignored_flag(cannot_run));
            }
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    trials
}

fn machine_has(what: &str) -> bool {
    const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
    match what {
        "breakpoints" => has_breakpoints(),
        // SAFETY: it switches off what is off already.
        "dispatch" => unsafe {
            libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 0u64, 0u64, 0u64, 0u64) == 0
        },
        "keys" => fs::read_to_string("/proc/cpuinfo").unwrap().contains(" ospke"),
        _ => panic!("no program can need `{what}`"),
    }
}

fn has_breakpoints() -> bool {
    static WATCHED: u64 = 0;
    // The words of a `perf_event_attr` for writes to a word by this thread's own code.
    let (kind_and_size, only_own_code, on_write) = (5 | 72 << 32, 1 << 5 | 1 << 6, 2 << 32);
    let address = (&raw const WATCHED).addr() as u64;
    let attributes: [u64; 9] = [kind_and_size, 0, 0, 0, 0, only_own_code, on_write, address, 8];
    // SAFETY: it only reads the attributes, and gives a new descriptor or -1.
    unsafe {
        libc::close(libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0) as i32) == 0
    }
}

fn comments<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| comment(line, start))
}

fn comment<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    let line = line.trim_start();
    line.strip_prefix("// ").or(line.strip_prefix("# "))?.strip_prefix(start)
}

fn test(source: &Path, driver: &str) {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(source).unwrap());
    let mut command = scratch.check(SLUICE.as_ref());
    match driver {
        ON_POCL => drop(command.args(["--platform", "pocl"])),
        WITHOUT_KEYS => drop(command.env("SLUICE_LAYER_WITHOUT_KEYS", "1")),
        WITHOUT_DISPATCH => drop(command.env("SLUICE_LAYER_WITHOUT_DISPATCH", "1")),
        _ => {}
    }
    if source.extension().is_some_and(|extension| extension == "py") {
        // Debian's own Python has PyOpenCL.
        command.arg(std::env::var_os("PYTHON").unwrap_or("/usr/bin/python3".into())).arg(source);
    } else if let Some(sizes) = comments(&text, "launch: ").next() {
        let host = scratch.compile(&programs_directory().join("launch.c"), &[]);
        command.arg("--").arg(host).arg(source.file_name().unwrap()).args(sizes.split(' '));
    } else {
        let flags: Vec<_> = comments(&text, "flags: ").flat_map(str::split_whitespace).collect();
        command.arg("--").arg(scratch.compile(source, &flags));
    }
    let checked = scratch.run(command.current_dir(source.parent().unwrap()));
    let Checked { output, errors, .. } = &checked;
    let (findings, printed) = (checked.list("findings"), String::from_utf8_lossy(&output.stdout));
    let shown = format!("{}\n{printed}{errors}", output.status);

    let expected: Vec<_> =
        comments(&text, "error[").map(|it| it.split_once("]: ").unwrap()).collect();
    assert_eq!(findings.len(), expected.len(), "{shown}");
    for (kind, message) in &expected {
        assert!(
            findings.iter().any(|it| it["kind"] == *kind && has(&it["message"], message)),
            "{shown}"
        );
        assert!(errors.contains(&format!("error[{kind}]: ")), "{shown}");
    }
    // A finding takes the place of the driver's own message about a refused child.
    assert!(!shown.contains("was refused, and the result"), "{shown}");
    assert_eq!(output.status.code(), Some(if expected.is_empty() { 0 } else { 66 }), "{shown}");
    assert_eq!(
        printed.ends_with("done\n"),
        !expected.iter().any(|it| it.0 == "deadlock"),
        "{shown}"
    );
    for count in comments(&text, "count: ") {
        assert_eq!(findings[0]["count"].to_string(), count, "{shown}");
    }
    for help in comments(&text, "help: ") {
        assert!(has(&findings[0]["help"], help), "{shown}");
    }
    let is_complete = checked.json["complete"].as_bool().unwrap();
    assert_eq!(errors.contains("no mistakes found"), is_complete && expected.is_empty(), "{shown}");
    for notice in comments(&text, "unchecked: ") {
        if notice == "nothing" {
            let has_keys = [ON_SLUICE, ON_POCL].contains(&driver) && machine_has("keys");
            assert!(is_complete || !has_keys, "{shown}");
        } else {
            assert!(
                checked.list("unchecked").iter().any(|it| has(&it["message"], notice)),
                "{shown}"
            );
            assert!(!is_complete, "{shown}");
        }
    }
    for remark in comments(&text, "remark: ") {
        assert!(is_complete && errors.contains(remark), "{shown}");
    }
    let locations: Vec<_> =
        findings.iter().flat_map(|it| it["locations"].as_array().unwrap()).collect();
    for (file, line, label) in
        [source.into(), source.with_extension("cl")].into_iter().flat_map(marks)
    {
        let name = file.file_name().unwrap().to_str().unwrap();
        let is_it =
            |it: &&Value| has(&it["file"], name) && it["line"] == line && has(&it["label"], &label);
        assert!(locations.iter().any(is_it), "`{label}` is not at {name}:{line}\n{shown}");
    }
}

fn has(text: &Value, part: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(part))
}

/// Each line of a file that is marked from below, and the mark's text.
fn marks(file: PathBuf) -> Vec<(PathBuf, usize, String)> {
    let (mut marks, mut marked) = (Vec::new(), 0);
    for (index, line) in fs::read_to_string(&file).unwrap_or_default().lines().enumerate() {
        match comment(line, "^ ") {
            Some(label) => marks.push((file.clone(), marked, label.to_owned())),
            None => marked = index + 1,
        }
    }
    marks
}
