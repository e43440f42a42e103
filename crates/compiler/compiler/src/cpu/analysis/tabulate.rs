//! Evaluates an integer that depends only on the local id, for every work-item of a row.
//!
//! With the group's size known, that proves facts such as "`id % 8` has the same pattern in every
//! vector", which the lattice of strides cannot express.

use std::collections::HashMap;
use std::rc::Rc;

use crate::Primitive;
use crate::ir::{Opcode, Value};

/// The tables made so far.
#[derive(Default)]
pub struct Tables(HashMap<Value, Option<Rc<[i64]>>>);

impl Tables {
    /// What `value` is for each local id in dimension 0. A constant has one entry. It is `None`
    /// unless every step gives a non-negative number that fits its type, and so is the same whether
    /// it is read as signed or not.
    pub fn of(&mut self, value: Value) -> Option<Rc<[i64]>> {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        let bits = value.ty().is_int().then(|| value.ty().bits().min(62))?;
        let fits = |table: &Vec<i64>| table.iter().all(|it| (0..1 << (bits - 1)).contains(it));
        let table = self.evaluate(value).filter(fits).map(Rc::from);
        self.0.insert(value, table.clone());
        table
    }

    fn evaluate(&mut self, value: Value) -> Option<Vec<i64>> {
        use Opcode::*;
        if let Some(constant) = value.as_int() {
            return Some(vec![constant]);
        }
        let opcode = value.opcode().filter(|_| value.is_instruction())?;
        if Primitive::called_by(value) == Some(Primitive::LocalId(0)) {
            return Some((0..value.metadata("range")?.operand(1).as_int()?).collect());
        }
        if matches!(opcode, LLVMSExt | LLVMZExt | LLVMTrunc) {
            return Some(self.of(value.operand(0))?.to_vec());
        }
        let operation = arithmetic(opcode)?;
        let (left, right) = (self.of(value.operand(0))?, self.of(value.operand(1))?);
        let (length, entry) = (left.len().max(right.len()), |table: &[i64], id: usize| {
            table.get(if table.len() == 1 { 0 } else { id }).copied()
        });
        (0..length).map(|id| operation(entry(&left, id)?, entry(&right, id)?)).collect()
    }
}

/// What an integer instruction computes from unbounded integers, unless that overflows an `i64`.
/// Division rounds down.
pub fn arithmetic(opcode: Opcode) -> Option<fn(i64, i64) -> Option<i64>> {
    use Opcode::*;
    Some(match opcode {
        LLVMAdd => i64::checked_add,
        LLVMSub => i64::checked_sub,
        LLVMMul => i64::checked_mul,
        LLVMShl => |left, by| left.checked_mul(2i64.checked_pow(by.try_into().ok()?)?),
        LLVMLShr | LLVMAShr => |left, by| left.checked_shr(by.try_into().ok()?),
        LLVMUDiv | LLVMSDiv => i64::checked_div_euclid,
        LLVMURem | LLVMSRem => i64::checked_rem_euclid,
        LLVMAnd => |left, right| Some(left & right),
        LLVMOr => |left, right| Some(left | right),
        LLVMXor => |left, right| Some(left ^ right),
        _ => return None,
    })
}
