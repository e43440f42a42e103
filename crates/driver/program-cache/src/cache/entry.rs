//! One entry of the disk cache: the compiler's response to one request, as it is stored.
//!
//! The key covers the source but not the headers that it includes. So, as in `ccache`'s direct
//! mode, the response lists each file that the compiler read or looked for, with its hash, and is a
//! hit only while all of those are unchanged.

use std::fs;
use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};

use blake3::Hash;
use sluice_abi::compile::{Dependency, Response};

use crate::checksum;

/// A response with its key, under a checksum. No other release reads it, since its key covers the
/// compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The hash of the compiler and the request. It is stored so that a file which was renamed to
    /// another entry's name is a miss.
    pub key: Hash,
    /// What the compiler answered.
    pub response: Response,
}

impl Entry {
    /// The contents of an entry's file.
    pub fn encode(key: Hash, response: &Response) -> postcard::Result<Vec<u8>> {
        postcard::to_extend(response, key.as_bytes().to_vec()).map(checksum::append)
    }

    /// Reads what [`encode`](Self::encode) wrote, unless it has changed since.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&key, response) = checksum::verify(bytes)?.split_first_chunk()?;
        Some(Self { key: key.into(), response: postcard::from_bytes(response).ok()? })
    }

    /// The response, if it is for `key` and each file that the compiler read or looked for is as
    /// it was.
    pub(super) fn into_current(self, key: Hash) -> Option<Response> {
        let files = self.response.dependencies.as_ref()?;
        (self.key == key && files.iter().all(is_unchanged)).then_some(self.response)
    }
}

fn is_unchanged(file: &Dependency) -> bool {
    match fs::read(&file.path) {
        Ok(bytes) => file.hash.is_some_and(|hash| blake3::hash(&bytes) == hash),
        Err(error) => {
            let is_absent =
                matches!(error.kind(), NotFound | NotADirectory | IsADirectory | PermissionDenied);
            is_absent && file.hash.is_none()
        }
    }
}
