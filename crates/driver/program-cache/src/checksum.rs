//! A trailing hash that shows whether stored bytes have been truncated or damaged.

/// Appends the BLAKE3 hash of `body` to it.
pub(crate) fn append(mut body: Vec<u8>) -> Vec<u8> {
    body.extend(blake3::hash(&body).as_bytes());
    body
}

/// The body that [`append`] was given, unless the bytes have changed since.
pub(crate) fn verify(bytes: &[u8]) -> Option<&[u8]> {
    let (body, hash) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(body) == *hash).then_some(body)
}
