//! Sluice's settings, which are environment variables, as the command reads and explains them.

use std::ffi::OsString;

use sluice_settings::{Setting, Settings, TABLE, unknown};

use crate::failure::Failure;

/// The environment's settings, with `flags` put over them. A bad value is refused.
pub fn read(flags: &[(&str, OsString)]) -> Result<Settings, Failure> {
    let (settings, bad_values) = Settings::read(|name| {
        let flag = flags.iter().find(|(given, _)| *given == name);
        flag.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    });
    match bad_values.first() {
        Some(bad) => Err(Failure::new(bad)),
        None => Ok(settings),
    }
}

/// Warns of misspelt settings, and tells the processes that this one starts not to do so again.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn warn_of_unknown() {
    if let Some(names) = unknown::warn() {
        // SAFETY: the caller vouches for it.
        unsafe { std::env::set_var(unknown::ALREADY_WARNED, names) };
    }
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
