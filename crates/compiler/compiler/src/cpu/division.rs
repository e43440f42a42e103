//! Integer division on x86, which has no instruction for vectors, and whose scalar one traps.
//!
//! Vectors are divided in floating point, and the results are exact. Where all lanes share a
//! divisor, they multiply by its reciprocal. That is computed as a scalar with no side effects, so
//! loop-invariant code motion takes it out of the loop over work-items.
//!
//! Lowering has already seen to it that no work-item divides by 0 or -1. But idle SIMD lanes divide
//! by whatever they hold, and so may the scalar copy of a vector's first lane.

use sluice_abi::compile::Simd;

use super::build::{below, equal};
use crate::ir::{Builder, IntPredicate, Opcode, Type, Value};

/// A quotient of 64 bits by at least this much is short enough to be estimated in one step.
const LARGE_DIVISOR: u64 = 1 << 16;

/// Divides in 32 bits wherever a 64-bit dividend is known to be below 2³¹, as most ids are. A
/// vector then needs half the registers, and one step in place of two.
pub fn narrow(function: Value) {
    let mut divisions = function.instructions();
    divisions.retain(|it| {
        it.is_integer_division() && it.ty() == Type::i64() && it.operand_bits(0, false) < 32
    });
    for division in divisions {
        let (builder, is_signed) = (Builder::before(division), is_signed(division));
        let [dividend, divisor] = [0, 1].map(|at| builder.trunc(division.operand(at), Type::i32()));
        let widen = |value| builder.resize(value, Type::i64(), is_signed);
        // Any divisor that does not fit is further from 0 than the dividend is, as this one is.
        let far = Value::u32(1 << 31);
        let divisor =
            builder.select(equal(&builder, widen(divisor), division.operand(1)), divisor, far);
        let opcode = division.opcode().expect("it is an instruction");
        division.replace_with(widen(builder.binary(opcode, dividend, divisor)));
    }
}

/// Replaces `division` with code that cannot trap, unless LLVM does better by itself.
pub fn lower(division: Value, simd: Simd) {
    let (ty, builder) = (division.ty(), &Builder::before(division));
    let (bits, is_signed) = (ty.scalar().bits(), is_signed(division));
    let (dividend, divisor) = (division.operand(0), division.operand(1));
    let constants = safe_constants(divisor, is_signed);
    let is_large = |it: &i64| it.unsigned_abs() >= LARGE_DIVISOR;
    let is_large = constants.as_ref().is_some_and(|all| all.iter().all(is_large));
    let operands = Operands { builder, simd, dividend, divisor, is_large };
    if let Some(divisors) = constants {
        // LLVM multiplies by a constant's inverse, but for 64 bits it does so lane by lane.
        let are_shifts = divisors.iter().all(|it| it.unsigned_abs().is_power_of_two());
        let gains = bits == 64 && divisors.len() >= 8 && (is_large || simd == Simd::Avx512);
        if are_shifts || !gains {
            return;
        }
    }
    if !ty.is_vector() || bits > 32 && (bits != 64 || ty.lanes() < 4) {
        // One addition moves both of the divisors that may trap below 2.
        let (divisor, one) = (builder.freeze(divisor), ty.const_int(1));
        let moved = builder.add(divisor, ty.const_int(is_signed.into()));
        let traps = below(builder, moved, ty.const_int(1 + i64::from(is_signed)));
        return division.set_operand(1, builder.select(traps, one, divisor));
    }
    let quotient = builder.freeze(match (bits, is_signed) {
        (64, true) => operands.signed_long_quotient(),
        (64, false) => operands.long_quotient(),
        _ => operands.short_quotient(is_signed),
    });
    division.replace_with(if division.is(Opcode::LLVMSDiv) || division.is(Opcode::LLVMUDiv) {
        quotient
    } else {
        builder.sub(dividend, builder.mul(quotient, divisor))
    });
}

fn is_signed(division: Value) -> bool {
    division.is(Opcode::LLVMSDiv) || division.is(Opcode::LLVMSRem)
}

/// The value of each lane of `divisor`, if all are constants that cannot trap.
fn safe_constants(divisor: Value, is_signed: bool) -> Option<Vec<i64>> {
    let is_vector = divisor.ty().is_vector() && divisor.is_constant();
    let lane = |lane| {
        let value = if is_vector { divisor.const_element(lane)? } else { divisor }.as_int()?;
        (value != 0 && !(is_signed && value == -1)).then_some(value)
    };
    (0..divisor.ty().components()).map(lane).collect()
}

/// The two vectors of a division, and where to emit its code.
#[derive(Clone, Copy)]
struct Operands<'a> {
    builder: &'a Builder,
    simd: Simd,
    dividend: Value,
    divisor: Value,
    /// Whether each lane's divisor is known to be at least [`LARGE_DIVISOR`].
    is_large: bool,
}

impl Operands<'_> {
    /// For up to 32 bits, in a format whose significand has at least 8 bits more.
    ///
    /// A quotient that is not whole is at least `1 / divisor` from being so, which is far more than
    /// it is rounded by. A product with a reciprocal could fall just short of a whole quotient, so
    /// the reciprocal is made a few units in the last place too large.
    fn short_quotient(self, is_signed: bool) -> Value {
        use Opcode::*;
        let (builder, ty) = (self.builder, self.dividend.ty());
        let (float, epsilon) = match ty.element().bits() {
            ..=16 => (Type::f32(), f32::EPSILON.into()),
            _ => (Type::f64(), f64::EPSILON),
        };
        let (to, from) =
            if is_signed { (LLVMSIToFP, LLVMFPToSI) } else { (LLVMUIToFP, LLVMFPToUI) };
        let convert = |value| builder.cast(to, value, float.vector(ty.lanes()));
        let dividend = convert(self.dividend);
        let quotient = if self.shared_divisor().is_some() {
            builder.binary(LLVMFMul, dividend, self.over_divisor(1.0 + 4.0 * epsilon, to, float))
        } else {
            builder.binary(LLVMFDiv, dividend, convert(self.divisor))
        };
        if float == Type::f64() && !is_signed && self.simd < Simd::Avx512 {
            return builder.trunc(truncate(builder, quotient, self.simd), ty);
        }
        builder.cast(from, quotient, ty)
    }

    /// For 64 bits with no sign: long division, with two digits of 32 bits.
    ///
    /// Each digit is estimated with a reciprocal that is a little too small. So no estimate is too
    /// large, and what the first misses is left for the second. That is at most 1 too small.
    fn long_quotient(self) -> Value {
        use Opcode::*;
        let Self { builder, simd, dividend, divisor, is_large } = self;
        let (ty, floats) = (dividend.ty(), Type::f64().vector(dividend.ty().lanes()));
        let digit = |rest: Value, place: i32| {
            let numerator = (1.0 - 8.0 * f64::EPSILON) * 0.5f64.powi(place);
            let reciprocal = self.over_divisor(numerator, LLVMUIToFP, Type::f64());
            let estimate =
                builder.binary(LLVMFMul, builder.cast(LLVMUIToFP, rest, floats), reciprocal);
            builder.binary(LLVMShl, truncate(builder, estimate, simd), ty.const_int(place.into()))
        };
        let high = if is_large { ty.zero() } else { digit(dividend, 32) };
        let rest = builder.sub(dividend, builder.mul(high, divisor));
        let low = digit(rest, 0);
        let rest = builder.sub(rest, builder.mul(low, divisor));
        let is_short = builder.icmp(IntPredicate::LLVMIntUGE, rest, divisor);
        builder.add(builder.add(high, low), builder.zext(is_short, ty))
    }

    fn signed_long_quotient(self) -> Value {
        let (builder, ty) = (self.builder, self.dividend.ty());
        let magnitude =
            |x: Value| builder.intrinsic("llvm.abs", &[x.ty()], &[x, Value::bool(false)]);
        let divisor = match self.shared_divisor() {
            Some(shared) => builder.splat(magnitude(shared), ty.lanes()),
            None => magnitude(self.divisor),
        };
        let size = Self { dividend: magnitude(self.dividend), divisor, ..self }.long_quotient();
        let signs = builder.xor(self.dividend, self.divisor);
        let is_negative = builder.icmp(IntPredicate::LLVMIntSLT, signs, ty.zero());
        builder.select(is_negative, builder.sub(ty.zero(), size), size)
    }

    /// `numerator` over each lane's divisor, which the cast `to` makes a `float`.
    fn over_divisor(self, numerator: f64, to: Opcode, float: Type) -> Value {
        let (builder, lanes) = (self.builder, self.divisor.ty().lanes());
        let divide = |divisor: Value, float: Type| {
            let divisor = builder.cast(to, divisor, float);
            builder.binary(Opcode::LLVMFDiv, float.const_float(numerator), divisor)
        };
        match self.shared_divisor() {
            Some(shared) => builder.splat(divide(shared, float), lanes),
            None => divide(self.divisor, float.vector(lanes)),
        }
    }

    /// The divisor as a scalar, if it is a broadcast.
    fn shared_divisor(self) -> Option<Value> {
        let is_broadcast = self.divisor.is(Opcode::LLVMShuffleVector)
            && self.divisor.shuffle_mask().iter().all(|&lane| lane == Some(0));
        is_broadcast.then(|| self.builder.extract_element(self.divisor.operand(0), Value::u32(0)))
    }
}

/// The whole parts of doubles from 0 to 2⁵². Only AVX-512 converts vectors to long or unsigned
/// integers, but adding 2⁵² leaves a whole number in the low bits of the sum.
fn truncate(builder: &Builder, x: Value, simd: Simd) -> Value {
    let integers = Type::i64().vector(x.ty().lanes());
    if simd == Simd::Avx512 {
        return builder.cast(Opcode::LLVMFPToUI, x, integers);
    }
    let offset = x.ty().const_float(2f64.powi(52));
    let whole = builder.intrinsic("llvm.trunc", &[x.ty()], &[x]);
    let sum = builder.binary(Opcode::LLVMFAdd, whole, offset);
    builder.xor(builder.bitcast(sum, integers), builder.bitcast(offset, integers))
}
