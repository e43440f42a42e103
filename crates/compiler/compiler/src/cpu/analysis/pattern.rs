//! Address prediction: guesses how a varying address is spread over the lanes of a vector.
//!
//! Many addresses that have no provable stride are regular for most vectors. An index that is
//! reflected at an image's border is consecutive everywhere else, and `row * pitch + column` in a
//! narrow group is a few short rows. The generated code tests the guess for each vector, and so a
//! wrong one costs only time.
//!
//! The guess comes from interpreting the address for a few sample vectors, with a typical number
//! for each value that is known only at run time: an offset is 0, a factor is large, and a divisor
//! is larger than any index. A pattern is predicted if most samples have it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::tabulate::{Tables, arithmetic};
use super::{Cfg, Shape};
use crate::Primitive;
use crate::cpu::placeholder::Placeholder;
use crate::ir::{Layout, OffsetTerm, Opcode, Value};

/// How many consecutive vectors are interpreted.
const SAMPLES: usize = 7;
/// The typical factor, such as the length of a row.
const LARGE: i64 = 1_000_003 << 10;
/// Lanes are in one cluster if no gap between them is this long. A shorter gap cannot hold a whole
/// unmapped page, so it is safe to read.
const CLUSTER_GAP_BYTES: i64 = 1024;

/// Where each lane's address lies. Lanes form *clusters*, within which distances are constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// For each lane, the *leader* of its cluster: the first lane with the lowest address.
    pub leaders: Vec<u32>,
    /// For each lane, how many bytes its address is above its leader's.
    pub offsets: Vec<i64>,
    /// The values from the address back to the one that is tested. Each is an increasing linear
    /// function of the next, so addresses that differ by a uniform amount can share a test. With
    /// each is how much every lane is above its leader.
    pub chain: Vec<(Value, Vec<i64>)>,
    /// Whether it is proved for every vector whose lanes are all active, and so needs no test.
    pub is_certain: bool,
}

impl Pattern {
    /// The bytes from each lane to the next, if the addresses rise evenly.
    pub fn stride(&self) -> Option<i64> {
        let stride = *self.offsets.get(1)?;
        let is_even = (0..).zip(&self.offsets).all(|(lane, &offset)| offset == lane * stride);
        (is_even && self.leaders.iter().all(|&leader| leader == 0)).then_some(stride)
    }
}

/// The patterns of the varying addresses that have one, in vectors of `width`.
pub fn predict(
    cfg: &Cfg,
    shape: &dyn Fn(Value) -> Shape,
    width: u32,
    layout: Layout,
) -> HashMap<Value, Pattern> {
    let mut addresses: Vec<_> = cfg.instructions().filter_map(|(_, it)| it.address()).collect();
    addresses.retain(|&address| shape(address) == Shape::Varying);
    let (width, samples, irregular) = (width as usize, HashMap::new(), HashSet::new());
    let mut interpreter = Interpreter { shape, layout, width, samples, irregular };
    let slice = interpreter.backward_slice(&addresses);
    let mut program: Vec<_> = cfg.instructions().map(|(_, found)| found).collect();
    program.retain(|found| slice.contains(found));
    interpreter.run(&program);
    // A loop's phi was taken to keep the pattern that it starts with.
    let headers = cfg.loops().iter().flat_map(|around| cfg.header(around).phis());
    interpreter.irregular = headers.filter(|&phi| interpreter.changes_pattern(phi)).collect();
    if !interpreter.irregular.is_empty() {
        interpreter.run(&program);
    }
    let mut tables = Tables::default();
    let predict = |address| {
        let pattern = interpreter.pattern(address)?;
        Some((address, Pattern { is_certain: is_certain(&pattern, &mut tables), ..pattern }))
    };
    addresses.into_iter().filter_map(predict).collect()
}

/// Whether the tested value has its distances in every vector, and nothing on the way from there
/// to the address can wrap. A vector's first local id is a multiple of its width.
fn is_certain(Pattern { leaders, chain, .. }: &Pattern, tables: &mut Tables) -> bool {
    let (tested, distances) = chain.last().expect("the chain starts at the address");
    let has_pattern = |lanes: &[i64]| {
        let distance = |(lane, &leader): (&i64, &u32)| lane - lanes[leader as usize];
        lanes.iter().zip(leaders).map(distance).eq(distances.iter().copied())
    };
    let (mut steps, mut is_signed) = (chain.iter().map(|link| link.0).take(chain.len() - 1), None);
    let cannot_wrap = |step: Value| match (step.opcode(), is_signed) {
        (Some(Opcode::LLVMSExt | Opcode::LLVMZExt), _) => {
            is_signed = Some(step.is(Opcode::LLVMSExt) || step.is_non_negative());
            true
        }
        (Some(Opcode::LLVMOr), _) | (_, None) => true,
        (_, Some(true)) => step.has_no_signed_wrap(),
        (_, Some(false)) => step.has_no_unsigned_wrap(),
    };
    steps.all(cannot_wrap)
        && tables
            .of(*tested)
            .is_some_and(|table| table.chunks_exact(leaders.len()).all(has_pattern))
}

struct Interpreter<'a> {
    shape: &'a dyn Fn(Value) -> Shape,
    layout: Layout,
    width: usize,
    /// The lanes of all sample vectors, end to end, for each value that is not uniform.
    samples: HashMap<Value, Vec<i64>>,
    /// The phis whose pattern changes from one iteration to the next.
    irregular: HashSet<Value>,
}

impl Interpreter<'_> {
    fn is_uniform(&self, value: Value) -> bool {
        (self.shape)(value).is_uniform()
    }

    /// The integers and pointers that `addresses` depend on, and that differ between lanes.
    fn backward_slice(&self, addresses: &[Value]) -> HashSet<Value> {
        let (mut slice, mut work) = (HashSet::new(), addresses.to_vec());
        while let Some(value) = work.pop() {
            let is_number = value.ty().is_int() || value.ty().is_pointer();
            if is_number && !self.is_uniform(value) && slice.insert(value) {
                work.extend(value.operands());
            }
        }
        slice
    }

    fn run(&mut self, program: &[Value]) {
        self.samples.clear();
        for &instruction in program {
            let sample = self.evaluate(instruction).unwrap_or_else(|| self.unknown(instruction));
            self.samples.insert(instruction, sample);
        }
    }

    fn each(&self, lane: impl Fn(usize) -> i64) -> Vec<i64> {
        (0..SAMPLES * self.width).map(lane).collect()
    }

    /// One lane of `value`, if that has been interpreted or is uniform.
    fn reader(&self, value: Value) -> Option<impl Fn(usize) -> i64> {
        let (sample, fixed) = (self.samples.get(&value), value.as_int().unwrap_or(0));
        (sample.is_some() || self.is_uniform(value))
            .then_some(move |at: usize| sample.map_or(fixed, |sample| sample[at]))
    }

    /// Gives lanes numbers that are far apart, unless they compute `instruction` from equal values.
    fn unknown(&self, instruction: Value) -> Vec<i64> {
        let is_function = !instruction.has_side_effects() && !instruction.is(Opcode::LLVMPHI);
        let operands: Option<Vec<_>> =
            instruction.operands().into_iter().map(|operand| self.reader(operand)).collect();
        self.each(|at| {
            let mut hasher = DefaultHasher::new();
            match &operands {
                Some(operands) if is_function => {
                    operands.iter().for_each(|it| it(at).hash(&mut hasher));
                }
                _ => at.hash(&mut hasher),
            }
            (hasher.finish() >> 16).cast_signed()
        })
    }

    fn evaluate(&self, instruction: Value) -> Option<Vec<i64>> {
        use Opcode::*;
        let operands = instruction.operands();
        match instruction.opcode()? {
            LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFreeze | LLVMPtrToInt | LLVMIntToPtr
            | LLVMAddrSpaceCast => self.samples.get(&operands[0]).cloned(),
            LLVMPHI if self.irregular.contains(&instruction) => None,
            LLVMPHI => self.likeliest(&operands),
            LLVMSelect => self.likeliest(&operands[1..]),
            LLVMGetElementPtr => {
                let mut sum = self.each(self.reader(operands[0])?);
                for term in self.layout.offset_terms(instruction) {
                    let OffsetTerm::Scaled(index, bytes) = term else { continue };
                    let index = self.reader(index)?;
                    sum =
                        self.each(|at| sum[at].wrapping_add(index(at).wrapping_mul(bytes as i64)));
                }
                Some(sum)
            }
            LLVMCall => self.call(instruction),
            opcode if operands.len() == 2 => self.binary(opcode, instruction),
            _ => None,
        }
    }

    fn call(&self, call: Value) -> Option<Vec<i64>> {
        if Placeholder::called_by(call) == Some(Placeholder::Lane) {
            return Some(self.each(|at| (at % self.width) as i64));
        }
        if Placeholder::called_by(call) == Some(Placeholder::ShortGlobalId)
            || matches!(
                Primitive::called_by(call),
                Some(Primitive::LocalId(0) | Primitive::GlobalId(0))
            )
        {
            let end = call.metadata("range").and_then(|range| range.operand(1).as_uint());
            let end = end.map_or(usize::MAX, |end| (end as usize).next_multiple_of(self.width));
            return Some(self.each(|at| (at % end) as i64));
        }
        match call.called_intrinsic()?.as_str() {
            "llvm.smin" | "llvm.smax" | "llvm.umin" | "llvm.umax" => {
                self.likeliest(&call.arguments())
            }
            "llvm.abs" => {
                let sample = self.samples.get(&call.operand(0))?;
                let sign = if sample.get(1) < sample.first() { -1 } else { 1 };
                Some(self.each(|at| sample[at].wrapping_mul(sign)))
            }
            _ => None,
        }
    }

    fn binary(&self, opcode: Opcode, instruction: Value) -> Option<Vec<i64>> {
        use Opcode::*;
        let [left, right] = [0, 1].map(|index| instruction.operand(index));
        let is_unknown = |value: Value| self.is_uniform(value) && value.as_int().is_none();
        let (has_unknown, is_right_unknown) =
            (is_unknown(left) || is_unknown(right), is_unknown(right));
        // An unknown operand reads as 0, so the sum is the other one.
        let operation = match opcode {
            LLVMOr if instruction.is_disjoint() => i64::checked_add,
            LLVMMul if has_unknown => |left: i64, right: i64| (left + right).checked_mul(LARGE),
            LLVMAnd | LLVMOr | LLVMXor if has_unknown => i64::checked_add,
            LLVMURem | LLVMSRem if is_right_unknown => i64::checked_add,
            LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr if is_right_unknown => |_, _| Some(0),
            LLVMAdd | LLVMSub => arithmetic(opcode)?,
            _ if has_unknown => return None,
            _ => arithmetic(opcode)?,
        };
        let (left, right) = (self.reader(left)?, self.reader(right)?);
        (0..SAMPLES * self.width).map(|at| operation(left(at), right(at))).collect()
    }

    /// Of the values that a lane may be given, the one for lanes away from any border. That is
    /// taken to be the one that most often rises from lane to lane.
    fn likeliest(&self, choices: &[Value]) -> Option<Vec<i64>> {
        let samples = choices.iter().filter_map(|choice| self.samples.get(choice));
        let rises = |sample: &&Vec<i64>| sample.windows(2).filter(|it| it[0] <= it[1]).count();
        samples.min_by_key(|sample| Reverse(rises(sample))).cloned()
    }

    /// Whether the values that flow into `phi` differ by more than a shift of each vector.
    fn changes_pattern(&self, phi: Value) -> bool {
        let Some(first) = self.samples.get(&phi) else { return false };
        let is_shifted = |value: Value| {
            let Some(other) = self.reader(value) else { return false };
            let shift = |at: usize| other(at).wrapping_sub(first[at]);
            (0..first.len()).all(|at| shift(at) == shift(at - at % self.width))
        };
        (self.shape)(phi) == Shape::Varying && !phi.operands().into_iter().all(is_shifted)
    }

    fn pattern(&self, address: Value) -> Option<Pattern> {
        let vectors = self.samples.get(&address)?.chunks(self.width);
        let found: Vec<_> = vectors.map(clusters).collect();
        let is_common =
            |&at: &usize| 2 * found.iter().filter(|it| **it == found[at]).count() > SAMPLES;
        let sample = (0..SAMPLES).find(is_common)?;
        let (leaders, offsets) = found[sample].clone();
        if (0..).zip(&leaders).all(|(lane, &leader)| lane == leader) {
            return None;
        }
        let distances = |value: Value| {
            let lanes = &self.samples.get(&value)?[sample * self.width..];
            let distance =
                |(lane, &leader): (usize, &u32)| lanes[lane].wrapping_sub(lanes[leader as usize]);
            let all: Vec<_> = leaders.iter().enumerate().map(distance).collect();
            all.iter().all(|it| (0..1 << 24).contains(it)).then_some((value, all))
        };
        let chain = std::iter::successors(Some(address), |&value| self.linear_operand(value));
        let chain: Vec<_> = chain.map_while(distances).collect();
        Some(Pattern { leaders, offsets, chain, is_certain: false })
    }

    /// The only operand of `value` that differs between lanes, if `value` is linear in it.
    fn linear_operand(&self, value: Value) -> Option<Value> {
        use Opcode::*;
        let mut operands = value.operands();
        operands.retain(|&operand| !self.is_uniform(operand));
        let &[operand] = &operands[..] else { return None };
        let is_linear = match value.opcode()? {
            LLVMGetElementPtr => !operand.ty().is_int() || operand.ty().bits() == 64,
            LLVMSExt | LLVMZExt => operand.ty().bits() == 32,
            LLVMAdd | LLVMAddrSpaceCast => true,
            LLVMOr => value.is_disjoint(),
            LLVMSub => operand == value.operand(0),
            LLVMMul | LLVMShl => value.operand(1).as_int().is_some(),
            _ => false,
        };
        is_linear.then_some(operand)
    }
}

/// The leader of each lane, and its distance from that.
fn clusters(addresses: &[i64]) -> (Vec<u32>, Vec<i64>) {
    let mut order: Vec<_> = (0..addresses.len()).collect();
    order.sort_by_key(|&lane| addresses[lane]);
    let (mut leaders, mut offsets) = (vec![0; order.len()], vec![0; order.len()]);
    let is_near = |&low: &usize, &high: &usize| {
        addresses[high].abs_diff(addresses[low]) < CLUSTER_GAP_BYTES as u64
    };
    for cluster in order.chunk_by(is_near) {
        for &lane in cluster {
            (leaders[lane], offsets[lane]) =
                (cluster[0] as u32, addresses[lane] - addresses[cluster[0]]);
        }
    }
    (leaders, offsets)
}
