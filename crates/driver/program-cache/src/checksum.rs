//! A trailing hash that shows whether stored bytes are whole.

/// Appends the BLAKE3 hash of `body` to it.
pub(crate) fn seal(mut body: Vec<u8>) -> Vec<u8> {
    body.extend(blake3::hash(&body).as_bytes());
    body
}

/// The body that [`seal`] was given, unless the bytes have changed since.
pub(crate) fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    let (body, hash) = sealed.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(body) == *hash).then_some(body)
}
