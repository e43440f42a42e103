//! The NDRange of a launch: the index space of its work-items.

/// An NDRange. A number or an array converts to one with no local size and no offset.
#[derive(Clone, Debug)]
pub struct Range {
    /// How many entries of each array count.
    pub(crate) dimensions: u32,
    pub(crate) global: [usize; 3],
    pub(crate) local: Option<[usize; 3]>,
    pub(crate) offset: Option<[usize; 3]>,
}

impl Range {
    /// One with a local size.
    pub fn grouped<const N: usize>(global: [usize; N], local: [usize; N]) -> Self {
        Self { local: Some(padded(local)), ..global.into() }
    }

    /// The same, with a global offset.
    pub fn offset<const N: usize>(self, offset: [usize; N]) -> Self {
        assert_eq!(N, self.dimensions as usize);
        Self { offset: Some(padded(offset)), ..self }
    }
}

impl<const N: usize> From<[usize; N]> for Range {
    #[inline]
    fn from(global: [usize; N]) -> Self {
        Self { dimensions: N as u32, global: padded(global), local: None, offset: None }
    }
}

impl From<usize> for Range {
    #[inline]
    fn from(items: usize) -> Self {
        [items].into()
    }
}

#[inline]
fn padded<const N: usize>(sizes: [usize; N]) -> [usize; 3] {
    const { assert!(N <= 3, "an NDRange has at most three dimensions") };
    let mut all = [0; 3];
    all[..N].copy_from_slice(&sizes);
    all
}
