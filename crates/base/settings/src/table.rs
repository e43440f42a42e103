//! The macro that turns a table of settings (environment variables) into a struct, its parser and
//! the descriptions from which the manual is made.

use std::ffi::OsString;
use std::fmt;

use crate::value::Value;

/// Defines `Settings`, its parser, `TABLE`, and a constant in `name` for each variable.
macro_rules! settings {
    ($(#[doc = $help:literal] $field:ident: $type:ty = $name:ident, default $default:literal;)*) => {
        /// What the user has set. `None` stands for the default.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Settings {
            $(#[doc = $help] pub $field: Option<$type>,)*
        }

        /// The names of the environment variables.
        pub mod name {
            $(#[doc = $help] pub const $name: &str = concat!("SLUICE_", stringify!($name));)*
        }

        /// Every setting.
        pub const TABLE: &[Setting] = &[$(Setting {
            name: name::$name,
            values: <$type as $crate::value::Value>::EXPECTED,
            default: $default,
            help: $help.trim_ascii(),
        },)*];

        impl Settings {
            /// Parses the variables that `environment` gives. A bad value is listed, and left
            /// unset.
            pub fn read(
                environment: impl Fn(&'static str) -> Option<OsString>,
            ) -> (Self, Vec<BadValue>) {
                let mut bad = Vec::new();
                let settings = Self {
                    $($field: $crate::table::parse(name::$name, environment(name::$name), &mut bad),)*
                };
                (settings, bad)
            }
        }
    };
}

/// The description of one setting.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The environment variable.
    pub name: &'static str,
    /// What it may be set to.
    pub values: &'static str,
    /// What holds if it is unset or empty.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

/// A setting that could not be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadValue {
    name: &'static str,
    text: OsString,
    expected: &'static str,
}

impl fmt::Display for BadValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, text, expected } = self;
        write!(formatter, "`{name}` is `{}`, but must be {expected}", text.display())
    }
}

impl std::error::Error for BadValue {}

pub(crate) fn parse<T: Value>(
    name: &'static str,
    text: Option<OsString>,
    bad: &mut Vec<BadValue>,
) -> Option<T> {
    let text = text.filter(|text| !text.is_empty())?;
    let value = T::parse(&text);
    if value.is_none() {
        bad.push(BadValue { name, text, expected: T::EXPECTED });
    }
    value
}

/// The text of `docs/settings.md`.
pub fn manual() -> String {
    let mut text = String::from(
        "# Settings\n\n\
         <!-- Made from crates/base/settings by `BLESS=1 cargo test -p sluice-settings`. -->\n\n\
         Settings are environment variables, read when a program first uses OpenCL. An empty one \
         counts as unset.\n`sluice run` refuses a bad value. Without `sluice run`, the driver \
         warns and uses the default.\nBoth warn of a `SLUICE_` variable that is not in this table, \
         and suggest the nearest that is.\n\n\
         | Name | Meaning | Values | Default |\n| --- | --- | --- | --- |\n",
    );
    for Setting { name, values, default, help } in crate::TABLE {
        text += &format!("| `{name}` | {help} | {values} | {default} |\n");
    }
    text
}
