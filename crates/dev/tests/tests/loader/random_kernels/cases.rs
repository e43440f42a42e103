//! The launches of a random kernel: their ranges, their arguments, and what memory starts as.
//!
//! A kernel treats its range as rows, which lie *along* one dimension and follow one another
//! *across* another. A *small* kernel has groups of 64, and suits the GPU's thread coarsening.

use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use sluice_reference::{Argument, Image, Launch};
use sluice_tests::bytemuck::cast_slice;

use super::generator::{Kernel, across};

/// What each of [`Case::buffers`] is called in the kernel.
pub const BUFFER_NAMES: [&str; 6] = ["in", "out", "tally", "alias", "picture", "canvas"];

/// How many words into its parent a sub-buffer starts. Every device here allows this.
const SUB_BUFFER_SHIFT: usize = 32;

/// Global and local sizes with enough work-items for threads to be coarsened on any GPU.
const LARGE: [[[usize; 2]; 2]; 2] = [[[16 * 43, 4 * 99], [16, 4]], [[64 * 4202, 1], [64, 1]]];

/// Sizes of groups that applications use, along and across.
const GROUPS: [[usize; 2]; 12] = [
    [1, 1],
    [2, 1],
    [3, 1],
    [125, 1],
    [2, 64],
    [16, 16],
    [1, 64],
    [4, 4],
    [5, 5],
    [8, 8],
    [24, 2],
    [64, 1],
];
const LONG_ITEMS: usize = 1024;
/// Some templates count back from this.
const LONGEST_ROW: usize = 400;
/// For each work-item, a general kernel may read this many words of `in`, and write this many of
/// `out`.
const WORDS_PER_ITEM: [usize; 2] = [24, 72];

/// Which launches to make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launches {
    Any,
    /// Only those of a few hundred work-items, for an implementation that is slow.
    Short,
    /// Only those with full groups, no offset and no arguments that alias. The GPU has faster
    /// versions of a kernel, its *specialised entries*, that can run only these.
    Plain,
    /// Any, and for a small kernel also a plain one that is large enough to be coarsened.
    AlsoLarge,
}

/// One launch.
pub struct Case {
    /// The range. Its sub-group size is 0, for the caller to set.
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    pub buffers: Vec<Vec<u8>>,
    /// Whether the device is left to choose the groups, which the kernel cannot see.
    pub has_no_local_size: bool,
}

pub fn cases(kernel: &Kernel, launches: Launches) -> Vec<Case> {
    let random = &mut StdRng::seed_from_u64(!kernel.seed);
    let shapes = if kernel.is_small { small_shapes(random) } else { general_shapes(random) };
    let mut cases = Vec::new();
    for (index, shape) in shapes.into_iter().enumerate() {
        cases.push(case(kernel, shape, index == 0 || launches == Launches::Plain, random));
    }
    if !kernel.is_small && matches!(launches, Launches::Any | Launches::AlsoLarge) {
        let mut long = case(kernel, long_shape(random), random.random_bool(0.7), random);
        long.has_no_local_size = !kernel.sees_groups && random.random_bool(0.4);
        cases.insert(0, long);
    }
    if kernel.is_small && launches == Launches::AlsoLarge {
        cases.push(case(kernel, LARGE[random.random_range(0..2)], true, random));
    }
    cases
}

/// Global and local sizes, along and across: groups that fill the CPU's SIMD vectors, partial
/// groups that are wide and that are square, and groups narrower than any vector.
fn general_shapes(random: &mut StdRng) -> Vec<[[usize; 2]; 2]> {
    let mut any = |least, most| random.random_range(least..=most);
    vec![
        [[128, 2], [32 << any(0, 2), any(1, 2)]],
        [[any(60, 100), 3], [any(17, 50), any(1, 2)]],
        [[any(20, 44), any(4, 6)], [4 * any(1, 4), any(3, 4)]],
        [[8, 3], [any(1, 3), any(1, 3)]],
    ]
}

/// Full groups of one of [`GROUPS`], and enough of them for the CPU to count on filling its
/// vectors. A row may be as short as one group.
fn long_shape(random: &mut StdRng) -> [[usize; 2]; 2] {
    let group = GROUPS[random.random_range(0..GROUPS.len())];
    let least = [1, 1, 32, 96, random.random_range(1..=LONGEST_ROW / 2)][random.random_range(0..5)];
    // Some templates also count back by the linear id, so a tall group gets a short row.
    let row = least.min(2 * LONG_ITEMS / group[1]).next_multiple_of(group[0]);
    [[row, LONG_ITEMS.div_ceil(row).next_multiple_of(group[1])], group]
}

/// Full groups of 64, in numbers that leave some over when threads are coarsened.
fn small_shapes(random: &mut StdRng) -> Vec<[[usize; 2]; 2]> {
    let mut any = |least, most| random.random_range(least..=most);
    vec![
        [[64 * any(5, 11), 1], [64, 1]],
        [[16 * any(1, 5), 4 * any(2, 9)], [16, 4]],
        [[8 * any(4, 6), 8 * any(1, 5)], [8, 8]],
    ]
}

fn case(
    kernel: &Kernel,
    [mut global, mut local]: [[usize; 2]; 2],
    is_plain: bool,
    random: &mut StdRng,
) -> Case {
    let placed = |[along, other]: [usize; 2], mut all: [usize; 3]| {
        (all[kernel.along], all[across(kernel.along)]) = (along, other);
        all
    };
    // A GPU's groups are at most this deep in dimension 2.
    if kernel.along == 2 {
        local[0] = local[0].min(64);
    }
    let (mut offset, mut shift) = ([0; 3], None);
    if is_plain {
        global = [0, 1].map(|dim| global[dim].max(local[dim]) / local[dim] * local[dim]);
    } else {
        // A small kernel allows for an offset only in the dimension that it does not use.
        offset[if kernel.is_small { 2 } else { kernel.along }] = random.random_range(0..9);
        shift = [None, Some(0), Some(SUB_BUFFER_SHIFT)][random.random_range(0..3)];
    }
    let (global_size, local_size) = (placed(global, [1; 3]), placed(local, [1; 3]));
    let launch = Launch { global: global_size, local: local_size, offset, sub_group_size: 0 };

    let total = global[0] * global[1];
    let [read, written] = if kernel.is_small { [1; 2] } else { WORDS_PER_ITEM };
    let out = vec![0; 4 * (written * total + 512 + SUB_BUFFER_SHIFT)];
    // `tally` has 96 words: 32 for counters, then 64 in which numbers taken from one are summed.
    let mut buffers = vec![input(read * total), out.clone(), vec![0; 4 * 96], out];
    let buffer = |index, words: usize| Argument::Buffer { index, offset: 4 * words };
    let mut arguments = vec![
        buffer(0, 0),
        buffer(1, shift.unwrap_or(0)),
        buffer(2, 0),
        buffer(if shift.is_some() { 1 } else { 3 }, 0),
        // `shift`, which makes `alias[shift + n]` the word `out[n]` if the two share a buffer.
        Argument::Word(shift.unwrap_or(0) as u32),
        // `spare`, with a word for each work-item of a group.
        Argument::Local(4 * local[0] * local[1]),
        // `u0` and `u1`, two values that the compiler cannot know: any number, and a small one.
        Argument::Word(random.random()),
        Argument::Word(random.random_range(0..6)),
    ];
    if kernel.has_images {
        for size in [[random.random_range(8..40), random.random_range(8..12)], global] {
            let [channels, channel_bytes] = [(); 2].map(|()| 1 << random.random_range(0..3));
            let image = Image { index: buffers.len(), size, channels, channel_bytes };
            let mut pixels = vec![0; size[0] * size[1] * channels * channel_bytes];
            random.fill_bytes(&mut pixels);
            arguments.push(Argument::Image(image));
            buffers.push(pixels);
        }
    }
    Case { launch, arguments, buffers, has_no_local_size: false }
}

/// The buffer `in`, as `prelude.cl` describes it, and repeated if a launch reads more `words`.
fn input(words: usize) -> Vec<u8> {
    static WORDS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let mut random = StdRng::seed_from_u64(0);
        (0..16384).map(|index| if index < 8192 { random.random() } else { 3 }).collect()
    });
    cast_slice(&WORDS).repeat((words + 512).div_ceil(WORDS.len()))
}
