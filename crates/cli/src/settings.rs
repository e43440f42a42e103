//! The settings, as the command reads and explains them.

use std::ffi::OsString;

use sluice_settings::{Setting, Settings, TABLE};

use crate::failure::Failure;

/// The environment's settings, with `flags` put over them. A bad value is refused.
pub fn read(flags: &[(&str, OsString)]) -> Result<Settings, Failure> {
    let (settings, bad_values) = Settings::read(|name| {
        let flag = flags.iter().find(|(given, _)| *given == name);
        flag.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    });
    bad_values.first().map_or(Ok(settings), |bad| Err(Failure::new(bad)))
}

/// The end of `--help`.
pub fn help() -> String {
    let mut text = String::from("Settings, from the environment:");
    for Setting { name, values, default, help } in TABLE {
        text += &format!("\n  {name}\n      {help}\n      Values: {values}");
        text += &format!("\n      Default: {default}");
    }
    text
}
