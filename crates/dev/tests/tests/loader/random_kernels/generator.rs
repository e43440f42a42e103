//! A grammar-based generator of random kernels, whose results are the same on every correct device.
//!
//! A *template* is a piece of OpenCL C in which `$` and a letter stand for a nonterminal. These are
//! expanded recursively, to a limited depth, and the result goes in a *frame*: a kernel with a hole
//! for its body. An *aimed* template targets an optimisation that chance would seldom reach.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::templates::features::{FEATURES, Feature};
use super::templates::general::*;
use super::templates::{CHOICES, small};

/// From here on, a seed gives a kernel with a fixed set of aimed templates. Only the expansion of
/// their nonterminals is random.
pub const FIRST_AIMED_SEED: u64 = 1_000_000_000;
/// This many seeds in a row have the same aimed templates, one for each vector width.
pub const AIMED_REPEATS: u64 = 8;

/// One random kernel.
pub struct Kernel {
    pub seed: u64,
    /// Whether it has the frame `small.cl`, and not `general.cl`.
    pub is_small: bool,
    /// The dimension in which its items have neighbouring data.
    pub along: usize,
    pub required_sub_group: Option<usize>,
    pub has_images: bool,
    /// Whether its results depend on how the range is divided into groups.
    pub sees_groups: bool,
    pub source: String,
}

impl Kernel {
    /// `sub_group_sizes` are those that the kernel may require.
    pub fn new(seed: u64, sub_group_sizes: &[usize]) -> Self {
        let mut writer = Writer::new(seed);
        let is_small = seed < FIRST_AIMED_SEED && writer.random.random_bool(0.35);
        let body = match seed.checked_sub(FIRST_AIMED_SEED) {
            Some(index) => writer.expand(&aimed()[(index / AIMED_REPEATS) as usize], 0),
            None if is_small => writer.one_of(small::BODIES, 3),
            None => writer.general_body(),
        };

        let random = &mut writer.random;
        let along = if is_small { 0 } else { [0, 0, 0, 1, 2][random.random_range(0..5)] };
        let constants = format!(
            "enum {{ ALONG = {along}, ACROSS = {}, ALIGN = {}, ASKS_FOR_ROW = {} }};",
            across(along),
            1 << random.random_range(4..12),
            random.random_range(0..3),
        );
        let is_required = random.random_bool(if body.contains("sub_group") { 0.4 } else { 0.04 });
        let required_sub_group =
            sub_group_sizes.choose(random).copied().filter(|_| is_required && !is_small);
        let attribute = |size| format!("__attribute__((intel_reqd_sub_group_size({size})))");
        let has_images = body.contains("_image") || body.contains("PAINT");
        let sees_groups =
            ["SYNC", "CLEAR", "BROADCAST", "group"].iter().any(|it| body.contains(it));
        let source = if is_small { include_str!("small.cl") } else { include_str!("general.cl") }
            .replace("ATTRIBUTES", &required_sub_group.map(attribute).unwrap_or_default())
            .replace("NAME", &name(seed))
            .replace("IMAGES", if has_images { "PICTURES" } else { "" })
            .replace("// CONSTANTS", &constants)
            .replace("// BODY", &body);
        Self { seed, is_small, along, required_sub_group, has_images, sees_groups, source }
    }
}

/// The name of a seed's kernel.
pub fn name(seed: u64) -> String {
    format!("seed_{seed}")
}

/// The dimension in which rows follow one another, if they lie `along` this one.
pub fn across(along: usize) -> usize {
    usize::from(along == 0)
}

/// The source of a program with `kernels`.
pub fn program(kernels: &[Kernel]) -> String {
    let sources = kernels.iter().map(|kernel| kernel.source.as_str());
    let cases: String = (0..256).map(|case| format!(" case {}:", 100 + 3 * case)).collect();
    let prelude = ["#define MANY_CASES", &cases, "\n", include_str!("prelude.cl")];
    prelude.into_iter().chain(sources).collect()
}

/// Bodies that together have every aimed template, and every template of each language feature. One
/// that a work-item can run alone appears twice: unconditionally, and under a divergent branch,
/// where vector code needs a mask.
pub fn aimed() -> Vec<String> {
    let masked = |some: String| format!("{some}\nif (in[id + 1] % 8) {{\n{some}\n}}");
    let mut bodies: Vec<_> = AIMED.chunks(4).map(|some| masked(some.join("\n"))).collect();
    bodies.extend(AIMED_TOGETHER.iter().map(|&template| template.to_owned()));
    for Feature { item, sub_group, group } in FEATURES {
        bodies.extend(item.chunks(4).map(|some| masked(some.join("\n"))));
        bodies.extend(sub_group.chunks(4).chain(group.chunks(4)).map(|some| some.join("\n")));
    }
    bodies
}

struct Writer {
    random: StdRng,
    names: u32,
    /// The templates of the features that this kernel may use.
    for_item: Vec<&'static str>,
    for_sub_group: Vec<&'static str>,
    for_group: Vec<&'static str>,
    /// Whether the kernel's last barrier or collective function has been written, so that a
    /// work-item may return early.
    may_return: bool,
}

impl Writer {
    fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            names: 0,
            for_item: Vec::new(),
            for_sub_group: Vec::new(),
            for_group: Vec::new(),
            may_return: false,
        }
    }

    fn general_body(&mut self) -> String {
        let count = [0, 1, 1, 2, 2, 3][self.random.random_range(0..6)];
        for feature in FEATURES.sample(&mut self.random, count) {
            self.for_item.extend(feature.item);
            self.for_sub_group.extend(feature.sub_group);
            self.for_group.extend(feature.group);
        }
        let mut body = String::new();
        if self.random.random_bool(0.25) {
            body += MOSTLY_WHOLE_VECTORS;
        }
        if !self.for_sub_group.is_empty() {
            let template = ["$G\n$G\n", "if ($U & 1) { $G }\n$G\n"][self.random.random_range(0..2)];
            body += &self.expand(template, 2);
        }
        let has_barriers =
            self.random.random_bool(if self.for_group.is_empty() { 0.4 } else { 0.7 });
        if has_barriers {
            body += &self.expand("SYNC $B\n", 3);
        }
        self.may_return = true;
        body + &self
            .expand("$S", if has_barriers || !self.for_sub_group.is_empty() { 2 } else { 3 })
    }

    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let template = templates.choose(&mut self.random).expect("no table is empty");
        self.expand(template, depth)
    }

    /// Replaces each nonterminal in `template`. `$I` becomes a new identifier, the same throughout.
    fn expand(&mut self, template: &str, depth: u32) -> String {
        self.names += 1;
        let name = format!("i{}", self.names);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let letter = char::from(piece.as_bytes()[0]);
            text += &if letter == 'I' { name.clone() } else { self.fill(letter, depth) };
            text += &piece[1..];
        }
        text
    }

    /// Expands one nonterminal. `E` is an expression, `C` a condition, `K` a constant and `S`
    /// statements. `G` and `B` are statements that a whole sub-group, or a whole work-group, must
    /// reach. Lower-case letters are those of small kernels.
    fn fill(&mut self, letter: char, depth: u32) -> String {
        let nests = depth > 0 && self.random.random_bool(0.6);
        let uses_feature = depth > 0 && self.random.random_bool(0.7);
        let rule = |rules: &[(char, &'static [&'static str])]| {
            let found = rules.iter().find(|rule| rule.0 == letter);
            found.unwrap_or_else(|| panic!("no template has `${letter}`")).1
        };
        match letter {
            'E' if nests => self.one_of(EXPRESSIONS, depth.min(2) - 1),
            'E' => self.one_of(LEAVES, 0),
            'C' => self.one_of(CONDITIONS, depth.min(1)),
            'K' => format!("{}u", self.random.random_range(0..20)),
            'S' => (0..self.random.random_range(1..3)).map(|_| self.statement(depth)).collect(),
            'G' if depth > 0 => self.one_of(&self.for_sub_group.clone(), depth - 1),
            'G' => self.expand("$V += sub_group_$R_add($E);", 0),
            'B' if nests && self.random.random_bool(0.7) => {
                self.one_of(TOGETHER_COMPOUND, depth - 1)
            }
            'B' if uses_feature && !self.for_group.is_empty() => {
                self.one_of(&self.for_group.clone(), depth.min(2) - 1)
            }
            'B' if uses_feature && !self.for_sub_group.is_empty() => self.expand("$G SYNC", depth),
            'B' if self.random.random_bool(0.4) => self.one_of(AIMED_TOGETHER, 1),
            'B' => self.one_of(TOGETHER, depth.min(2)),
            'a'..='z' if depth == 0 => self.one_of(&rule(small::GRAMMAR)[..2], 0),
            'a'..='z' => self.one_of(rule(small::GRAMMAR), depth - 1),
            _ => self.one_of(rule(CHOICES), depth.min(1)),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let text = match self.random.random_range(0..20) {
            0 if self.may_return => self.expand("if $C FINISH", 1),
            1..11 if depth > 0 => self.one_of(COMPOUND, depth - 1),
            _ if !self.for_item.is_empty() && self.random.random_bool(0.4) => {
                self.one_of(&self.for_item.clone(), 1)
            }
            _ if self.random.random_bool(0.3) => self.one_of(AIMED, 1),
            _ => self.one_of(SIMPLE, 2),
        };
        text + "\n"
    }
}
