//! One launch, as far as the choice of its code goes: which facts hold for it.

use sluice_abi::facts::{Facts, Geometry, KnownArgument};
use sluice_abi::program::{ArgumentKind, Kernel};

/// A launch of `kernel`.
pub struct Site<'a> {
    pub kernel: &'a Kernel,
    pub dimensions: u32,
    pub geometry: Geometry,
    /// The bytes of its arguments.
    pub block: &'a [u8],
    /// Those of its images.
    pub formats: &'a [KnownArgument],
}

impl Site<'_> {
    #[inline]
    pub fn satisfies(&self, facts: &Facts) -> bool {
        facts.geometry.follows_from(&self.geometry)
            && facts.arguments.iter().all(|known| self.argument(known.index) == Some(*known))
    }

    /// Whether code for `facts` gives the right results, although it may be tuned for a launch of
    /// another size. Coarsening multiplies `local` arguments, which may then not fit.
    pub fn tolerates(&self, facts: &Facts) -> bool {
        let mut untuned = facts.clone();
        if self.kernel.arguments.iter().all(|it| it.kind != ArgumentKind::Local) {
            untuned.geometry.grid.most_coarsening = [0; 2];
        }
        self.satisfies(&untuned)
    }

    /// What a variant can know of the argument at `index`.
    #[inline]
    fn argument(&self, index: u32) -> Option<KnownArgument> {
        let parameter = self.kernel.arguments.get(index as usize)?;
        match parameter.kind {
            ArgumentKind::Image(_) => self.formats.iter().find(|it| it.index == index).copied(),
            ArgumentKind::Value if !parameter.is_integer => None,
            ArgumentKind::Value | ArgumentKind::Sampler | ArgumentKind::Local => {
                let (mut value, size) = ([0; 8], parameter.size as usize);
                value
                    .get_mut(..size)?
                    .copy_from_slice(&self.block[parameter.offset as usize..][..size]);
                Some(KnownArgument { index, value: u64::from_le_bytes(value) })
            }
            _ => None,
        }
    }

    pub fn all_facts(&self) -> Facts {
        let arguments = (0..self.kernel.arguments.len() as u32).filter_map(|it| self.argument(it));
        Facts { geometry: self.geometry, arguments: arguments.collect() }
    }

    /// The facts that later launches are likely to share.
    pub fn lasting_facts(&self) -> Facts {
        let mut arguments = self.all_facts().arguments;
        arguments.retain(|known| {
            let parameter = &self.kernel.arguments[known.index as usize];
            matches!(parameter.kind, ArgumentKind::Image(_) | ArgumentKind::Sampler)
                || parameter.is_stride && known.value == 1
        });
        let mut geometry = self.geometry.lasting(self.dimensions);
        // A kernel that sees its groups runs each by itself, so it gains little from knowing that
        // there is only one. Applications often try a kernel on one before they launch many.
        if self.kernel.sees_groups && geometry.group.is_some() && geometry.sides == [1; 3] {
            geometry.sides[..self.dimensions as usize].fill(0);
        }
        // Only a large launch can run narrow groups side by side, and only if they share no memory.
        let has_local_memory = self.kernel.local_bytes > 0
            || self.kernel.arguments.iter().any(|it| it.kind == ArgumentKind::Local);
        geometry.has_few_items &= geometry.has_narrow_groups() && !has_local_memory;
        Facts { geometry, arguments }
    }
}

#[cfg(test)]
mod tests {
    use sluice_abi::facts::GridFacts;
    use sluice_abi::grid;
    use sluice_abi::program::{Argument, Filter};

    use super::*;

    #[test]
    fn a_small_launch_tolerates_coarsened_code_unless_it_has_local_arguments() {
        let verdicts = |kernel: &Kernel, is_plain| {
            let large = grid::typical(kernel, 1, [256, 1, 1]);
            let grid = GridFacts { most_coarsening: [1; 2], is_plain, ..large.grid };
            let geometry = Geometry { grid, ..large };
            let site = Site { kernel, dimensions: 1, geometry, block: &[], formats: &[] };
            let facts = Facts { geometry: large, arguments: Vec::new() };
            (site.satisfies(&facts), site.tolerates(&facts))
        };
        assert_eq!(verdicts(&Kernel::default(), true), (false, true));
        assert_eq!(verdicts(&Kernel::default(), false), (false, false));
        let arguments = vec![Argument {
            kind: ArgumentKind::Local,
            offset: 0,
            size: 8,
            is_integer: false,
            is_stride: false,
            filter: Filter::Never,
            name: String::new(),
            type_name: String::new(),
            qualifiers: String::new(),
        }];
        assert_eq!(verdicts(&Kernel { arguments, ..Kernel::default() }, true), (false, false));
    }
}
