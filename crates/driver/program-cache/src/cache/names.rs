//! The names of the cache's files. They tell Sluice's own from any others in the same directory.
//!
//! The cache holds compiled programs, and names its files by hash. An *entry* is the compiler's
//! stored response to one request, and a *lock* is held while that request is compiled. A
//! *catalogue* lists the variants of one kernel. Native code and sources are also kept as plain
//! files, for profilers and debuggers.

use blake3::Hash;

/// The folder of shared objects.
pub const CODE: &str = "code";
/// The folder that has a folder for each source.
pub const SOURCES: &str = "source";
/// All sources have this one name, so that a breakpoint is easy to spell.
pub const SOURCE: &str = "source.cl";
/// The file whose length counts the blocks that the cache takes.
pub const SIZE_COUNTER: &str = "sluice-cache.size";

const DIGITS: usize = 32;
const TEMPORARY: (&str, &str) = ("sluice-cache-", ".part");

pub fn entry(key: Hash) -> String {
    format!("{}.build", stem(key))
}

pub fn catalogue(key: Hash) -> String {
    format!("{}.list", stem(key))
}

pub fn lock(key: Hash) -> String {
    format!("{}.lock", stem(key))
}

pub fn code(code: &[u8]) -> String {
    format!("{CODE}/{}.so", stem(blake3::hash(code)))
}

pub fn source(source: &[u8]) -> String {
    format!("{SOURCES}/{}/{SOURCE}", stem(blake3::hash(source)))
}

/// Makes the files that are written and then renamed.
pub fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY.0).suffix(TEMPORARY.1);
    builder
}

pub fn is_entry(name: &str) -> bool {
    after_stem(name) == Some(".build")
}

pub fn is_source_folder(name: &str) -> bool {
    after_stem(name) == Some("")
}

/// Whether this is an entry, a catalogue, a lock, a shared object or a temporary file.
pub fn is_own_file(name: &str) -> bool {
    matches!(after_stem(name), Some(".build" | ".list" | ".lock" | ".so"))
        || name.starts_with(TEMPORARY.0) && name.ends_with(TEMPORARY.1)
}

fn stem(hash: Hash) -> String {
    format!("sluice-{}", &hash.to_hex()[..DIGITS])
}

fn after_stem(name: &str) -> Option<&str> {
    let (digits, rest) = name.strip_prefix("sluice-")?.split_at_checked(DIGITS)?;
    digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
}
