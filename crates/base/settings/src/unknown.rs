//! Warns of variables that look like settings, the `SLUICE_*` environment variables in `TABLE`, and
//! are not.
//!
//! They are never refused: one may be the user's own, or a later release's. The warning suggests
//! the setting whose name is nearest by Damerau-Levenshtein edit distance.

use std::env;

use crate::TABLE;

const PREFIX: &str = "SLUICE_";

/// What follows the prefix in the variables that Sluice's processes and tests pass to each other.
const RESERVED: [&str; 3] = ["INTERNAL_", "LAYER_", "TEST_"];

/// The environment variable that lists the names that a parent process has warned of.
pub const ALREADY_WARNED: &str = "SLUICE_INTERNAL_WARNED";

/// How alike, from 0 to 1, a name must be to a setting's for that one to be suggested.
const MIN_SIMILARITY: f64 = 0.4;

/// Warns of each such variable in the environment. If there are any, gives the value of
/// [`ALREADY_WARNED`] that would keep another process silent about them.
pub fn warn() -> Option<String> {
    let already = env::var(ALREADY_WARNED).unwrap_or_default();
    let mut names = Vec::new();
    for (name, _) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_string_lossy();
        let Some(warning) = warning_for(&name) else { continue };
        if !already.split(',').any(|known| known == name) {
            crate::warn(warning);
        }
        names.push(name.into_owned());
    }
    (!names.is_empty()).then(|| names.join(","))
}

/// The warning for a variable with this name, if it deserves one.
fn warning_for(name: &str) -> Option<String> {
    let capitals = name.to_ascii_uppercase();
    let given = capitals.strip_prefix(PREFIX)?;
    let settings = TABLE.iter().map(|setting| setting.name);
    if settings.clone().any(|it| it == name) || RESERVED.iter().any(|it| given.starts_with(it)) {
        return None;
    }
    let similarity = |it: &str| strsim::normalized_damerau_levenshtein(given, &it[PREFIX.len()..]);
    let nearest = settings.max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    Some(match nearest.filter(|it| similarity(it) >= MIN_SIMILARITY) {
        Some(nearest) => format!("`{name}` is not a setting; did you mean `{nearest}`?"),
        None => format!("`{name}` is not a setting; `sluice --help` lists them"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_setting_is_suggested() {
        for (given, meant) in [
            ("SLUICE_THREDS", "SLUICE_THREADS"),
            ("SLUICE_NUM_THREADS", "SLUICE_THREADS"),
            ("sluice_threads", "SLUICE_THREADS"),
            ("SLUICE_DEVCIE", "SLUICE_DEVICE"),
            ("SLUICE_CACHEDIR", "SLUICE_CACHE_DIR"),
            ("SLUICE_CHILD_MEM", "SLUICE_CHILD_MEMORY"),
            ("SLUICE_WIDTH", "SLUICE_VECTOR_WIDTH"),
        ] {
            let expected = format!("`{given}` is not a setting; did you mean `{meant}`?");
            assert_eq!(warning_for(given), Some(expected));
        }
    }

    #[test]
    fn a_name_like_no_setting_gets_no_guess() {
        for name in ["SLUICE_BIN", "SLUICE_", "SLUICE_\u{fffd}"] {
            assert!(warning_for(name).unwrap().ends_with("lists them"), "{name}");
        }
    }

    #[test]
    fn settings_and_the_variables_of_others_pass() {
        let others = ["PATH", "SLUICE", "SLUICE_LAYER_CHECK", "SLUICE_TEST_NAME", ALREADY_WARNED];
        for name in TABLE.iter().map(|setting| setting.name).chain(others) {
            assert_eq!(warning_for(name), None);
        }
    }
}
