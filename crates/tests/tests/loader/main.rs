//! Sluice as programs see it, through the OpenCL loader. `sluice_tests` says how to add a test.

#![allow(unexpected_cfgs, reason = "`inventory` names systems that this compiler does not know")]

mod launches;

fn main() -> std::process::ExitCode {
    sluice_tests::main()
}
