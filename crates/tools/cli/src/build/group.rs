//! `sluice build --group`: the code that a launch in groups of one size would get.

use std::str::FromStr;

use sluice_abi::compile::{Request, Response, Target, Variant};
use sluice_abi::facts::{Facts, Geometry};
use sluice_abi::grid;
use sluice_abi::program::Kernel;
use sluice_program_cache::Builder;

use crate::failure::Failure;
use crate::{compiler, settings, terminal};

/// The global size in each dimension of a launch whose groups the device is to choose.
const LONG_SIDE: u64 = 1 << 16;

/// The local size of a launch. Zeros leave it to the device.
#[derive(Clone, Copy)]
pub struct Group {
    sides: [u32; 3],
    dimensions: u32,
}

impl FromStr for Group {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "a group is one to three numbers, such as `256` or `16,16`";
        let given: Result<Vec<u32>, _> = text.split([',', 'x', '×']).map(str::parse).collect();
        let given = given.ok().filter(|given| given.len() <= 3).ok_or(FORM)?;
        let is_left_open = given.contains(&0);
        if is_left_open && given.iter().any(|&side| side != 0) {
            return Err("either every side is 0, for the device to choose, or none is");
        }
        let mut sides = [u32::from(!is_left_open); 3];
        sides[..given.len()].copy_from_slice(&given);
        Ok(Self { sides, dimensions: given.len() as u32 })
    }
}

impl Group {
    /// Fails if no launch on the CPU can have it.
    pub fn check(self) -> Result<(), Failure> {
        let most = sluice_backends::cpu(&settings::read(&[])?).info().max_group_items;
        if self.sides.into_iter().fold(1, u32::saturating_mul) > most {
            return Err(Failure::misuse(format!("a group has at most {most} work-items")));
        }
        Ok(())
    }

    /// What `request` asks to be shown, for each kernel that its response `built` describes.
    pub fn show(
        self,
        builder: &Builder,
        request: &Request,
        target: &Target,
        built: &Response,
    ) -> Result<String, Failure> {
        let Some((bitcode, program)) = compiler::on_demand(built) else {
            terminal::say("note: this program is compiled whole, so every launch gets this code\n");
            return Ok(built.shown.clone());
        };
        let cpu = sluice_backends::cpu(&settings::read(&[])?);
        let show = |kernel: &Kernel| {
            let is_left_open = self.sides == [0; 3] && kernel.required_group.is_none();
            let range = [0, 1, 2].map(|dim| if dim < self.dimensions { LONG_SIDE } else { 1 });
            let sides = match target {
                _ if !is_left_open => self.sides,
                Target::Cpu { .. } => cpu.choose_local_size(kernel, range),
                Target::Gpu { .. } => grid::likely_group(kernel, None),
            };
            let Self { sides, dimensions } = Self { sides, ..self }.as_required(kernel);
            let geometry = match target {
                Target::Cpu { .. } => Geometry::typical_in(dimensions, sides),
                Target::Gpu { .. } => grid::typical(kernel, dimensions, sides),
            };
            let facts = Facts { geometry, ..Facts::default() };
            let variant = Variant::of(kernel, &facts);
            let response =
                compiler::variant(builder, bitcode, target, variant, request.options.show);
            let Response { log, shown, output, .. } = response.map_err(Failure::new)?;
            output.map(|_| shown).ok_or_else(|| Failure::new(log.trim_end()))
        };
        program.kernels.iter().map(show).collect()
    }

    /// This group, unless `kernel` requires another.
    fn as_required(self, kernel: &Kernel) -> Self {
        let Some(required) = kernel.required_group else { return self };
        if self.sides != required && self.sides != [0; 3] {
            let (name, [x, y, z]) = (&kernel.name, required);
            terminal::say(&format!(
                "warning: `{name}` requires groups of {x},{y},{z}, and is shown so\n"
            ));
        }
        let needed = required.iter().rposition(|&side| side > 1).map_or(1, |last| last as u32 + 1);
        Self { sides: required, dimensions: self.dimensions.max(needed) }
    }
}
