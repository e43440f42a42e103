//! Writes random kernels that have no undefined behaviour and no races.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::templates::*;

/// One random kernel.
pub struct Kernel {
    pub seed: u64,
    /// The dimension in which its items have neighbouring data.
    pub along: usize,
    body: String,
}

impl Kernel {
    pub fn random(seed: u64) -> Self {
        let mut writer = Writer::new(seed);
        let mut body = String::new();
        if seed.is_multiple_of(3) {
            body += MOSTLY_WHOLE_VECTORS;
        }
        if seed % 2 == 1 {
            body += &writer.expand("$B\n", 3);
        }
        writer.may_return = true;
        body += &writer.expand("$S", if seed % 2 == 1 { 2 } else { 3 });
        Self { seed, along: [0, 0, 0, 1, 2][seed as usize % 5], body }
    }

    /// Kernels that have each aimed template, the plain ones with and without a mask.
    pub fn aimed() -> Vec<Self> {
        let plain = AIMED.chunks(4).map(|some| some.join("\n"));
        let plain = plain.map(|some| format!("{some}\nif (in[id + 1] % 8) {{\n{some}\n}}"));
        let kernel = |(seed, template): (u64, String)| {
            let body = Writer::new(seed).expand(&template, 0);
            Self { seed, along: seed as usize % 3, body }
        };
        (0..).zip(plain.chain(AIMED_TOGETHER.iter().map(|&it| it.to_owned()))).map(kernel).collect()
    }

    pub fn name(&self) -> String {
        format!("seed_{}", self.seed)
    }

    /// The dimension in which its rows follow one another.
    pub fn across(&self) -> usize {
        usize::from(self.along == 0)
    }
}

/// The source of a program with `kernels`.
pub fn program(kernels: &[Kernel]) -> String {
    let source = |kernel: &Kernel| {
        let frame = include_str!("frame.cl").replace("NAME", &kernel.name());
        let dimensions =
            format!("enum {{ ALONG = {}, ACROSS = {} }};", kernel.along, kernel.across());
        frame.replace("// DIMENSIONS", &dimensions).replace("// BODY", &kernel.body)
    };
    include_str!("prelude.cl").to_owned() + &kernels.iter().map(source).collect::<String>()
}

struct Writer {
    random: StdRng,
    names: u32,
    /// Whether all barriers are behind.
    may_return: bool,
}

impl Writer {
    fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), names: 0, may_return: false }
    }

    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let template = templates.choose(&mut self.random).expect("no table is empty");
        self.expand(template, depth)
    }

    fn expand(&mut self, template: &str, depth: u32) -> String {
        self.names += 1;
        let name = format!("i{}", self.names);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            text += &if letter == "I" { name.clone() } else { self.fill(letter, depth) };
            text += rest;
        }
        text
    }

    fn fill(&mut self, letter: &str, depth: u32) -> String {
        let nests = depth > 0 && self.random.random_bool(0.6);
        match letter {
            "E" if nests => self.one_of(EXPRESSIONS, depth.min(2) - 1),
            "E" => self.one_of(LEAVES, 0),
            "C" => self.one_of(CONDITIONS, depth.min(1)),
            "U" => self.one_of(UNIFORM, 0),
            "L" => self.one_of(COUNTING, 0),
            "V" => self.one_of(VARIABLES, 0),
            "K" => format!("{}u", self.random.random_range(0..20)),
            "S" => (0..self.random.random_range(1..3)).map(|_| self.statement(depth)).collect(),
            "B" if nests => self.one_of(TOGETHER_COMPOUND, depth - 1),
            "B" if self.random.random_bool(0.4) => self.one_of(AIMED_TOGETHER, 1),
            "B" => self.one_of(TOGETHER, depth.min(2)),
            _ => panic!("no template has `${letter}`"),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let text = match self.random.random_range(0..20) {
            0 if self.may_return => self.expand("if $C FINISH", 1),
            1..11 if depth > 0 => self.one_of(COMPOUND, depth - 1),
            _ if self.random.random_bool(0.3) => self.one_of(AIMED, 1),
            _ => self.one_of(SIMPLE, 2),
        };
        text + "\n"
    }
}
