//! Tests `sluice merge`, which joins the timelines that `sluice trace` wrote for the ranks of an
//! MPI job. The ranks are imitated by setting a launcher's variables, and run one after another.
//!
//! `Scratch` is a temporary directory with the program to trace, at the path `PROGRAM`. Its `open`
//! loads a timeline's web page in a browser, and returns what was drawn. `Trace` is a parsed file
//! of Chrome's trace-event JSON, whose `joined` lists the arrows of one category. The program's
//! `pipeline 6` launches four kernels named `stir`, and a fifth with six child kernels.

use std::fs;

use crate::format::{Trace, end, phase, start};
use crate::{PROGRAM, Scratch, count};

impl Scratch {
    /// Traces the program as one of two ranks, each on a machine of its own.
    fn trace_rank(&self, rank: &str, output: &str) -> String {
        let mut command = self.sluice(&["trace", "--device", "cpu", "-o", output]);
        command.args(["--", PROGRAM, "pipeline", "6"]).env("PMI_RANK", rank).env("PMI_SIZE", "2");
        let ended =
            command.env("MPI_LOCALRANKID", "0").env("MPI_LOCALNRANKS", "1").output().unwrap();
        assert!(ended.status.success(), "{ended:?}");
        String::from_utf8(ended.stderr).unwrap()
    }

    #[track_caller]
    fn merge(&self, arguments: &[&str], status: i32) -> String {
        let output = self.sluice(&["merge"]).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[test]
fn json_and_a_page_become_one_timeline_of_either_sort() {
    let scratch = Scratch::new();
    scratch.trace_rank("1", "a b.json");
    scratch.trace_rank("0", "a b.html");
    let inputs = ["a b.rank1.json", "a b.rank0.html"];
    scratch.merge(&inputs, 0);

    let trace = Trace::check(&fs::read(scratch.path("sluice-trace.json")).unwrap());
    let processes =
        Vec::from_iter(phase(&trace.events, "M").filter(|it| it["name"] == "process_name"));
    let kernels = trace.slices("kernel");
    let [first, second] = [0, 1].map(|rank| {
        let name = processes[rank]["args"]["name"].as_str().unwrap();
        assert!(name.starts_with(&format!("rank {rank} on ")) && name.ends_with(&PROGRAM[4..]));
        Vec::from_iter(kernels.iter().filter(|kernel| kernel["pid"] == processes[rank]["pid"]))
    });
    assert_eq!([first.len(), second.len(), trace.joined("child").len()], [5, 5, 12]);
    assert!(second.iter().all(|earlier| first.iter().all(|later| end(earlier) < start(later))));
    assert_eq!(count(&trace.joined("dependency"), "WriteBuffer > stir"), 8);

    scratch.merge(&["-o", "all.html", "sluice-trace.json"], 0);
    let seen = scratch.open("all.html");
    assert_eq!(seen["errors"], serde_json::json!([]));
    assert_eq!(seen["heading"], format!("sluice trace {PROGRAM} pipeline 6"));
    let (summary, texts) = (seen["summary"].as_str().unwrap(), seen["first"]["texts"].to_string());
    assert!(summary.starts_with("rank 0: ") && summary.contains("\nrank 1: "), "{summary}");
    assert!(texts.contains("rank 0 on "), "{texts}");
}

#[test]
fn a_merge_that_cannot_be_done_says_why_and_changes_no_file() {
    let scratch = Scratch::new();
    let said = scratch.trace_rank("1", "plain");
    assert!(said.lines().all(|line| line.starts_with("[rank 1]")), "{said}");
    let said = scratch.merge(&["-o", "old", "plain.rank1"], 0);
    assert!(said.contains("this has 1 of 2 ranks; rank 0 is missing"), "{said}");
    fs::copy(scratch.path("old"), scratch.path("copy")).unwrap();

    for (inputs, status, message) in [
        (&[][..], 2, "<TIMELINE>"),
        (&["./old"], 2, "`old` is both an input and the output"),
        (&["plain.rank1", "none"], 1, "cannot merge `none`: No such file"),
        (&["cache"], 1, "cannot merge `cache`: Is a directory"),
        (&[PROGRAM], 1, "it is not a timeline from `sluice trace`"),
        (&["copy", "plain.rank1"], 1, "`copy` and `plain.rank1` both have the same run of rank 1"),
    ] {
        let said = scratch.merge(&[&["-o", "old"], inputs].concat(), status);
        assert!(said.contains(message), "{said}");
    }
    assert_eq!(fs::read(scratch.path("old")).unwrap(), fs::read(scratch.path("copy")).unwrap());
}

#[test]
fn ranks_share_a_device_that_is_named_as_the_output() {
    let said = Scratch::new().trace_rank("1", "/dev/null");
    assert!(said.contains("open `/dev/null`"), "{said}");
}
