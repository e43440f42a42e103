//! The lattice of vector shapes that divergence analysis uses, and its transfer functions.
//!
//! A value's *shape* says how it differs between SIMD lanes, each of which holds one work-item. It
//! is *linear*, with a constant stride from lane to lane, or else *varying*. A stride of 0 is
//! *uniform*. Operations such as `%` are only piecewise linear. For those the stride is
//! *speculative*: the generated code checks, for each vector, that its first and last lanes lie on
//! one piece.

use crate::ir::{Layout, Opcode, Type, Value};

/// Above this stride, a signed overflow may well happen, as in a hash function, so LLVM's `nsw`
/// flag is not trusted.
const LARGEST_TRUSTED_STRIDE: u64 = 1 << 16;

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// By a constant stride, which may be 0.
    Linear(Linear),
    /// In any way.
    Varying,
}

/// Lane `i` holds `first + i * stride` in the wrapping arithmetic of its type, or else poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    /// In bytes, for a pointer.
    pub stride: i64,
    /// Whether the same is true without wrapping, when lanes are read as signed.
    pub no_wrap: bool,
    /// Whether all this is only likely, and must be checked for each vector at run time.
    pub is_speculative: bool,
}

impl Shape {
    /// The same in every lane.
    pub const UNIFORM: Self = Self::counting(0);

    /// A stride that is certain, and does not wrap.
    pub const fn counting(stride: i64) -> Self {
        Self::Linear(Linear { stride, no_wrap: true, is_speculative: false })
    }

    /// Whether it is surely the same in every lane.
    pub fn is_uniform(self) -> bool {
        self == Self::UNIFORM
    }

    /// Its stride, if it has one.
    pub fn linear(self) -> Option<Linear> {
        match self {
            Self::Linear(linear) => Some(linear),
            Self::Varying => None,
        }
    }

    /// The shape of a value that is one or the other, in all lanes alike.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Linear(left), Self::Linear(right)) if left.stride == right.stride => {
                Self::Linear(Linear {
                    stride: left.stride,
                    no_wrap: left.no_wrap && right.no_wrap,
                    is_speculative: left.is_speculative || right.is_speculative,
                })
            }
            _ => Self::Varying,
        }
    }
}

/// An operation that is linear in one operand only piecewise, such as `%`, `zext` or `min`. Vector
/// code speculates that all lanes lie on one linear piece.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    /// Which operand has a stride. The others are uniform.
    pub operand: usize,
    /// Whether that operand must not wrap as a signed number, or else as an unsigned one.
    pub signed: bool,
    /// What else must be true of the first lane and the last.
    pub ends: Ends,
    /// The stride of the result.
    pub stride: i64,
}

/// A test that two values lie on one [`Piece`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ends {
    /// Any two do.
    Any,
    /// This operation with the second operand gives the same for both.
    Agree(Opcode),
    /// The instruction leaves both as they are.
    Unchanged,
    /// They differ only below the lowest bit that the other operand has set.
    BelowSetBits,
    /// The same, for the lowest bit that it has clear.
    BelowClearBits,
}

impl Piece {
    /// The pieces of `instruction`, whose operands have the strides `of`.
    pub fn of(instruction: Value, of: &[Linear], width: u32) -> Option<Self> {
        use Opcode::*;
        let mut moving = (0..of.len()).filter(|&index| !Shape::Linear(of[index]).is_uniform());
        let operand = moving.next().filter(|_| moving.next().is_none())?;
        let (opcode, stride) = (instruction.opcode()?, of[operand].stride);
        let span = u128::from(stride.unsigned_abs()) * u128::from(width);
        let ty = instruction.operand(operand).ty();
        if stride == 0 || !ty.is_int() || span >= 1 << (ty.bits() - 1) {
            return None;
        }
        let piece = |signed, ends, stride| Some(Self { operand, signed, ends, stride });
        let right = || instruction.operand(1).as_uint().map(u128::from);
        match opcode {
            LLVMCall => match instruction.callee().intrinsic_name()?.as_str() {
                "llvm.smin" | "llvm.smax" => piece(true, Ends::Unchanged, stride),
                "llvm.umin" | "llvm.umax" => piece(false, Ends::Unchanged, stride),
                _ => None,
            },
            LLVMAnd | LLVMXor => {
                let bits = instruction.operand(1 - operand);
                let is_negated = bits.is(LLVMSub) && bits.operand(0).is_zero();
                let fits =
                    |run: fn(u64) -> u32| bits.as_uint().is_none_or(|it| 1 << run(it) >= span);
                let clears = bits.as_uint().map_or(is_negated, |bits| bits % 2 == 0);
                match opcode {
                    LLVMXor => piece(false, Ends::BelowSetBits, stride),
                    _ if clears => piece(false, Ends::BelowSetBits, 0),
                    _ => {
                        return piece(false, Ends::BelowClearBits, stride)
                            .filter(|_| fits(u64::trailing_ones));
                    }
                }
                .filter(|_| fits(u64::trailing_zeros))
            }
            _ if operand != 0 => None,
            LLVMSExt | LLVMZExt => piece(opcode == LLVMSExt, Ends::Any, stride),
            LLVMAShr | LLVMLShr => {
                let Some(shift) = right() else {
                    return piece(opcode == LLVMAShr, Ends::Agree(opcode), 0);
                };
                let shift = Some(shift).filter(|&shift| shift < 64)? as u32;
                if stride.trailing_zeros() >= shift {
                    return piece(opcode == LLVMAShr, Ends::Any, stride >> shift);
                }
                piece(opcode == LLVMAShr, Ends::Agree(opcode), 0).filter(|_| 1 << shift >= span)
            }
            LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem => {
                let signed = matches!(opcode, LLVMSDiv | LLVMSRem);
                let stride = if matches!(opcode, LLVMURem | LLVMSRem) { stride } else { 0 };
                let fits = right().is_none_or(|length| length % span == 0 || length >= 8 * span);
                let ends = Ends::Agree(if signed { LLVMSDiv } else { LLVMUDiv });
                piece(signed, ends, stride).filter(|_| fits)
            }
            _ => None,
        }
    }

    /// Whether `instruction` is an extension that cannot break the stride `from`.
    pub fn is_needless(instruction: Value, from: Linear) -> bool {
        from.no_wrap
            && (instruction.is(Opcode::LLVMSExt)
                || instruction.is(Opcode::LLVMZExt) && instruction.is_non_negative())
    }
}

/// The transfer function: the stride of an instruction with no effects, given those of its
/// operands, not all uniform.
pub fn step(instruction: Value, of: &[Linear], width: u32, layout: Layout) -> Option<Linear> {
    use Opcode::*;
    let bits = linear_bits(instruction.ty())?;
    let is_uniform = |index: usize| Shape::Linear(of[index]).is_uniform();
    let mut is_speculative = of.iter().any(|operand| operand.is_speculative);
    let keeps_sign = |flag: bool| flag && of.iter().all(|operand| operand.no_wrap);
    let stride = |index: usize| i128::from(of[index].stride);
    let constant = || instruction.operand(1).as_int().map(i128::from);
    let nsw = || keeps_sign(instruction.has_no_signed_wrap());

    let (stride, no_wrap) = match instruction.opcode()? {
        LLVMSelect if is_uniform(0) => {
            return Shape::Linear(of[1]).join(Shape::Linear(of[2])).linear();
        }
        LLVMAdd => (stride(0) + stride(1), nsw()),
        LLVMSub => (stride(0) - stride(1), nsw()),
        LLVMOr if instruction.is_disjoint() => (stride(0) + stride(1), keeps_sign(true)),
        LLVMMul | LLVMShl | LLVMAnd | LLVMOr | LLVMXor | LLVMLShr | LLVMAShr | LLVMUDiv
        | LLVMSDiv | LLVMURem | LLVMSRem | LLVMSExt | LLVMZExt
            if of.iter().all(|operand| operand.stride == 0) =>
        {
            (0, true)
        }
        LLVMMul => (stride(0) * constant()?, nsw()),
        LLVMShl => (stride(0) << constant().filter(|by| (0..bits.into()).contains(by))?, nsw()),
        LLVMXor if constant() == Some(-1) => (-stride(0), false),
        LLVMTrunc | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt => (stride(0), false),
        LLVMIntToPtr if instruction.operand(0).ty() == Type::i64() => (stride(0), false),
        LLVMGetElementPtr => (address_stride(instruction, of, layout)?.into(), false),
        _ if Piece::is_needless(instruction, of[0]) => (stride(0), true),
        _ => {
            is_speculative = true;
            let piece = Piece::of(instruction, of, width)?;
            (piece.stride.into(), piece.signed && !instruction.is(LLVMSRem))
        }
    };
    let wrapped = (stride as i64) << (64 - bits) >> (64 - bits);
    let trusted = i128::from(wrapped) == stride && wrapped.unsigned_abs() <= LARGEST_TRUSTED_STRIDE;
    Some(Linear { stride: wrapped, no_wrap: no_wrap && trusted || wrapped == 0, is_speculative })
}

/// The width of a type that can have a stride.
fn linear_bits(ty: Type) -> Option<u32> {
    if ty.is_pointer() {
        return Some(64);
    }
    ty.is_int().then(|| ty.bits()).filter(|bits| (8..=64).contains(bits))
}

fn address_stride(address: Value, of: &[Linear], layout: Layout) -> Option<i64> {
    let (mut ty, mut stride) = (address.gep_source_type(), of[0].stride);
    for (position, step) in of.iter().enumerate().skip(1) {
        let index = address.operand(position);
        if position > 1 {
            ty = if ty.is_struct() { ty.fields()[index.as_uint()? as usize] } else { ty.element() };
        }
        if step.stride != 0 && index.ty() != Type::i64() {
            return None;
        }
        stride = stride.wrapping_add(step.stride.wrapping_mul(layout.size(ty) as i64));
    }
    Some(stride)
}
