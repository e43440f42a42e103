//! The fuzz target for the decoder of entries in the on-disk cache of built programs. An input is
//! an entry with no checksum, which is added here. What decodes must survive a round trip, and must
//! be refused once damaged or cut short.

use sluice_abi::compile::{Dependency, Output, Response};
use sluice_program_cache::Entry;

use crate::samples::{damaged, executables, sealed};

/// Returns whether the input decodes. `sealed` appends the checksum, and `damaged` flips one bit.
pub fn check(body: &[u8]) -> bool {
    let bytes = sealed(body);
    let Some(entry) = Entry::decode(&bytes) else { return false };
    assert_eq!(Entry::decode(&damaged(&bytes)), None);
    assert_eq!(Entry::decode(&bytes[..bytes.len() - 1]), None);

    let encoded = Entry::encode(entry.key, &entry.response).unwrap();
    assert!(encoded.len() <= bytes.len(), "decoding does not enlarge the data");
    assert_eq!(Entry::decode(&encoded), Some(entry));
    true
}

/// Valid inputs. An entry holds its key and the compiler's response: the log, the output, and the
/// headers that it looked for.
pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |executable| {
        let response = Response {
            log: "warning: unused\n".into(),
            output: Some(Output { bitcode: b"BC\xc0\xde".to_vec().into(), executable }),
            dependencies: Some(vec![
                Dependency { path: "found.h".into(), hash: Some([1; 32]) },
                Dependency { path: "/missing.h".into(), hash: None },
            ]),
            ..Response::default()
        };
        let mut bytes = Entry::encode(blake3::hash(b"key"), &response).unwrap();
        bytes.truncate(bytes.len() - blake3::OUT_LEN);
        bytes
    };
    executables().map(Some).into_iter().chain([None]).map(seed).collect()
}
