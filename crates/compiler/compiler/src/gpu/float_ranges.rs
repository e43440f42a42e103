//! Folds comparisons of floating-point numbers by interval arithmetic, which LLVM lacks.
//!
//! A random number or a pixel is often an integer times a constant. The built-in functions then need
//! none of their branches for huge or infinite arguments. On a GPU, even a branch that is never
//! taken keeps the assembler from overlapping the code on its two sides.

use crate::ir::{FloatPredicate, Module, Opcode, Type, Value};

/// How many operations deep the analysis looks.
const DEPTH: u32 = 6;
/// An operation in `float` rounds by less than this fraction of its result, or by less than
/// `f32::MIN_POSITIVE`.
const ROUNDING: f64 = 1e-6;

/// Bounds on a value, which is neither infinite nor a NaN.
#[derive(Clone, Copy)]
struct Interval {
    least: f64,
    most: f64,
}

/// Folds each comparison in `module` whose result is certain, and drops the code that that leaves dead.
pub fn fold_comparisons(module: &Module) {
    for function in module.definitions() {
        let tests = function.instructions().into_iter();
        let known: Vec<_> = tests.filter_map(|test| Some((test, outcome(test)?))).collect();
        known.iter().for_each(|&(test, outcome)| test.replace_with(Value::bool(outcome)));
        if !known.is_empty() {
            function.run_passes("instsimplify,simplifycfg,instsimplify,adce", None);
        }
    }
}

fn outcome(test: Value) -> Option<bool> {
    use FloatPredicate::*;
    let limit = test.is(Opcode::LLVMFCmp).then(|| test.operand(1).as_float())??;
    let Interval { least, most } = Interval::of(test.operand(0), DEPTH)?;
    let is_below = (most < limit || least > limit).then_some(most < limit)?;
    match test.float_predicate() {
        LLVMRealOLT | LLVMRealULT | LLVMRealOLE | LLVMRealULE => Some(is_below),
        LLVMRealOGT | LLVMRealUGT | LLVMRealOGE | LLVMRealUGE => Some(!is_below),
        LLVMRealOEQ | LLVMRealUEQ => Some(false),
        LLVMRealONE | LLVMRealUNE => Some(true),
        _ => None,
    }
}

impl Interval {
    fn of(value: Value, depth: u32) -> Option<Self> {
        if ![Type::f32(), Type::f64()].contains(&value.ty()) {
            return None;
        }
        if let Some(constant) = value.as_float() {
            return Self::around(&[constant]);
        }
        let operand = |index| Self::of(value.operand(index), depth.checked_sub(1)?);
        let integers = || f64::from(value.operand(0).ty().bits()).exp2();
        match value.is_instruction().then(|| value.opcode())?? {
            Opcode::LLVMUIToFP => Self::around(&[0.0, integers()]),
            Opcode::LLVMSIToFP => Self::around(&[-integers() / 2.0, integers() / 2.0]),
            Opcode::LLVMFPExt | Opcode::LLVMFPTrunc => operand(0)?.with(Self::ZERO, |x, _| x),
            Opcode::LLVMFNeg => operand(0)?.with(Self::ZERO, |x, _| -x),
            Opcode::LLVMFAdd => operand(0)?.with(operand(1)?, |x, y| x + y),
            Opcode::LLVMFSub => operand(0)?.with(operand(1)?, |x, y| x - y),
            Opcode::LLVMFMul => operand(0)?.with(operand(1)?, |x, y| x * y),
            _ => match value.called_intrinsic()?.as_str() {
                "llvm.fma" => {
                    operand(0)?.with(operand(1)?, |x, y| x * y)?.with(operand(2)?, |x, y| x + y)
                }
                "llvm.fabs" => {
                    operand(0).and_then(|it| Self::around(&[0.0, it.most.max(-it.least)]))
                }
                _ => None,
            },
        }
    }

    const ZERO: Self = Self { least: 0.0, most: 0.0 };

    /// The results of an operation whose extremes are at its operands' extremes.
    fn with(self, other: Self, operation: fn(f64, f64) -> f64) -> Option<Self> {
        let corners =
            [self.least, self.most].map(|x| [other.least, other.most].map(|y| operation(x, y)));
        Self::around(corners.as_flattened())
    }

    /// Holds all that these may round to, unless that could be infinite.
    fn around(values: &[f64]) -> Option<Self> {
        let slack = |x: f64| x.abs() * ROUNDING + f64::from(f32::MIN_POSITIVE);
        let least = values.iter().map(|&x| x - slack(x)).fold(f64::INFINITY, f64::min);
        let most = values.iter().map(|&x| x + slack(x)).fold(f64::NEG_INFINITY, f64::max);
        let is_finite = |x: &f64| x.abs() + slack(*x) < f32::MAX.into();
        values.iter().all(is_finite).then_some(Self { least, most })
    }
}
