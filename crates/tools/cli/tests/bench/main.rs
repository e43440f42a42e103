//! End-to-end tests of `sluice bench`, which compares Sluice with other OpenCL drivers. Some of
//! those are *stand-ins*: tiny drivers that are built here to fail in a chosen way. No test looks
//! at how long anything took.
//!
//! A *case* is one measurement, and a *peer* is a driver other than Sluice. A *workload* is a file
//! with a kernel to time. Its first line gives the global and local sizes, the output's type, and
//! the *digest*, or checksum, that the output must have.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A directory to work in, whose `vendors` holds the only installed drivers.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let home = TempDir::with_prefix_in("a machine", env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(home.path().join("vendors")).unwrap();
        Self(home)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds a driver that runs the C code `on_context` when it is asked for a context.
    fn stand_in(&self, name: &str, on_context: &str) -> PathBuf {
        let library = self.path(&format!("{name}.so"));
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "tests/bench/stand_in.c", "-o"]).arg(&library);
        compile.args([format!("-DNAME={name:?}"), format!("-DON_CONTEXT={on_context}")]);
        assert!(compile.status().unwrap().success());
        library
    }

    fn install(&self, name: &str, on_context: &str) {
        let line = format!("{}\r\n", self.stand_in(name, on_context).display());
        fs::write(self.path(&format!("vendors/{name}.icd")), line).unwrap();
    }

    /// Runs one round on the CPU. `arguments` are parted by spaces.
    fn bench(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
        command.args(["bench", "--device", "cpu", "--rounds", "1"]).args(arguments.split(' '));
        command.env("OCL_ICD_VENDORS", self.path("vendors")).env_remove("OCL_ICD_FILENAMES");
        command.env("SLUICE_CACHE_DIR", self.path("cache"));
        command.current_dir(self.0.path()).output().unwrap()
    }

    #[track_caller]
    fn results(&self, arguments: &str) -> Value {
        let output = self.bench(&format!("{arguments} --json"));
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn assert_refuses(&self, arguments: &str, message: &str) {
        let output = self.bench(arguments);
        assert_eq!(output.status.code(), Some(125), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[test]
fn each_kind_of_case_gets_a_figure_on_sluice() {
    let names = "launch_then stream across _4k first_result three_queues during_ pending_ _100k user_event \
                 fan_out";
    let filters: Vec<_> = names.split(' ').map(|name| format!("--only {name}")).collect();
    let results = Machine::new().results(&format!("--time-limit 300 {}", filters.join(" ")));
    assert_eq!(
        each(&results["sections"], "group"),
        ["costs", "nested", "overlap", "footprint", "trace"]
    );
    for case in each(&results["sections"], "cases").iter().flat_map(|it| it.as_array().unwrap()) {
        assert!(each(&case["results"], "status").iter().all(|&it| it == "ok"), "{case}");
        assert!(case["results"][0]["value"].is_f64() && case["ratio"].is_null(), "{case}");
    }
}

#[test]
fn a_workload_runs_under_the_checker() {
    let results = Machine::new().results("check --only histogram --time-limit 300");
    let case = &results["sections"][0]["cases"][0];
    assert_eq!(each(&case["results"], "driver"), ["Sluice", "checked"]);
    assert!(case["slowdown"].is_f64(), "{case}");
}

#[test]
fn a_peer_that_hangs_or_crashes_costs_only_its_own_figure() {
    let machine = Machine::new();
    machine.install("Crashing", r#"fputs("first\nlast words\n", stderr), abort()"#);
    machine.install("Hanging", "for (;;) pause()");
    machine.stand_in("Refusing", "");
    fs::write(machine.path("vendors/broken.icd"), "/no/such/library.so").unwrap();

    let results = machine.results("--only then_finish --time-limit 10 --peer Refusing.so");
    let results = results["sections"][0]["cases"][0]["results"].as_array().unwrap();
    assert_eq!((&results[0]["driver"], &results[0]["status"]), (&json!("Sluice"), &json!("ok")));
    let peers = [
        json!({"driver": "Crashing", "status": "crashed", "reason": "signal 6, after `last words`"}),
        json!({"driver": "Hanging", "status": "hung", "reason": "no result in 10 s"}),
        json!({"driver": "Refusing", "status": "failed", "reason": "error -2 from `clCreateContext`"}),
    ];
    assert_eq!(results[1..], peers);
}

#[test]
fn a_driver_that_is_installed_twice_is_measured_once() {
    let machine = Machine::new();
    machine.install("Twin", "");
    fs::copy(machine.path("Twin.so"), machine.path("copy.so")).unwrap();
    fs::write(machine.path("vendors/copy.icd"), machine.path("copy.so").to_str().unwrap()).unwrap();
    let results = machine.results("costs --only then_finish");
    assert_eq!(each(&results["devices"], "driver"), ["Sluice", "Twin"]);
}

#[test]
fn nested_kernels_never_reach_nvidias_driver() {
    let machine = Machine::new();
    machine.install("NVIDIA", "abort()");
    let results = machine.results("--only pending_");
    let cases = each(&results["sections"][0]["cases"], "results");
    let statuses: Vec<_> = cases.iter().map(|results| &results[1]["status"]).collect();
    assert_eq!(statuses, ["crashed", "not_run"]);
}

#[test]
fn a_users_workload_is_checked_and_compared() {
    let machine = Machine::new();
    let sluice = PathBuf::from(env!("CARGO_BIN_EXE_sluice"));
    fs::create_dir(machine.path("other")).unwrap();
    for name in ["libsluice_icd.so", "sluice-compiler"] {
        fs::hard_link(sluice.with_file_name(name), machine.path("other").join(name)).unwrap();
    }
    for (name, digest) in [("<right>.cl", 8), ("wrong.cl", 9)] {
        let source = format!(
            "// global 3 1 local 0 0 out int expect {digest}
             kernel void run(global float *a, global float *b, global int *out) {{
               out[get_global_id(0)] += get_global_id(0);
             }}"
        );
        fs::write(machine.path(name), source).unwrap();
    }

    let output = machine.bench(
        "--workload <right>.cl wrong.cl --peer other/libsluice_icd.so --json a.json --chart a.svg",
    );
    assert_eq!(output.stderr, b"sluice: Sluice failed in `wrong.cl`\n");
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(table.contains("Sluice 2 failed: wrong result: the digest is 8, not 9"), "{table}");

    let results: Value =
        serde_json::from_slice(&fs::read(machine.path("a.json")).unwrap()).unwrap();
    let section = &results["sections"][0];
    assert_eq!(section["cases"][0]["best_peer"], "Sluice 2");
    assert_eq!(section["summary"]["worst"], section["cases"][0]["ratio"]);
    assert!(fs::read_to_string(machine.path("a.svg")).unwrap().contains(">&lt;right&gt;.cl<"));
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let machine = Machine::new();
    fs::write(machine.path("bare.cl"), "kernel void run() {}").unwrap();
    machine.assert_refuses("--only nothing", "no case has `nothing` in its name");
    machine.assert_refuses("--only wait_for_kernel", "none of those cases suits");
    machine.assert_refuses("--workload no.cl", "cannot use `no.cl`: No such file");
    machine.assert_refuses("--workload bare.cl", "cannot use `bare.cl`: its first line");
    machine.assert_refuses("--peer no.icd", "cannot use `no.icd`: No such file");
    machine.assert_refuses("--peer vendors", "cannot use `vendors`: it has no `.icd` file");
    machine.assert_refuses("--chart no/a.svg", "cannot write `no/a.svg`");
}

#[test]
fn the_command_does_not_link_the_loader() {
    let needed = Command::new("ldd").arg(env!("CARGO_BIN_EXE_sluice")).output().unwrap();
    let needed = String::from_utf8(needed.stdout).unwrap();
    assert!(needed.contains("libc.so") && !needed.contains("OpenCL"), "{needed}");
}
