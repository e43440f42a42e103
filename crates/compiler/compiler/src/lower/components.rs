//! Scalarisation of one value: computes a short vector, such as an image's `int2` coordinates, a
//! component at a time, together with the vectors that it is computed from.
//!
//! The vectoriser can then see that `x` counts up from one work-item to the next, and that `y`
//! stays the same. LLVM's own scalariser would split a kernel's colours too, which makes each
//! `float4` that is read or written cost a transposition.

use std::collections::{HashMap, HashSet};

use crate::ir::{Builder, Opcode, Value};

/// Splits each of `roots`, which are in `function`.
pub fn split(function: Value, mut roots: Vec<Value>) {
    let mut chosen = HashSet::new();
    while let Some(value) = roots.pop() {
        if value.ty().is_vector() && can_split(value) && chosen.insert(value) {
            roots.extend(value.operands());
        }
    }
    // In this order each operand comes before its users, unless the user is a phi.
    let blocks = function.reverse_postorder().into_iter();
    let mut vectors: Vec<_> = blocks.flat_map(|block| block.instructions()).collect();
    vectors.retain(|it| chosen.contains(it));
    let mut parts = Parts::default();
    for &vector in &vectors {
        let builder = Builder::before(vector);
        let made = (0..vector.ty().lanes()).map(|at| parts.compute(&builder, vector, at)).collect();
        parts.0.insert(vector, made);
    }
    for &phi in vectors.iter().filter(|it| it.is(Opcode::LLVMPHI)) {
        for (at, &part) in (0..).zip(&parts.0[&phi]) {
            // A block that comes twice must bring one value.
            let mut brought = HashMap::new();
            for (value, from) in phi.incoming() {
                let builder = Builder::before(from.terminator().expect("the block is finished"));
                let found = brought.entry(from).or_insert_with(|| parts.get(&builder, value, at));
                part.add_incoming(*found, from);
            }
        }
    }
    // Other users get the vector put together again. Most take it apart, which LLVM folds.
    for &vector in &vectors {
        let block = vector.block();
        let after_phis = || block.instructions()[block.phis().len()];
        let builder =
            Builder::before(if vector.is(Opcode::LLVMPHI) { after_phis() } else { vector });
        let insert = |made, (at, &part)| builder.insert_element(made, part, Value::u32(at));
        vector.replace_uses_with((0..).zip(&parts.0[&vector]).fold(vector.ty().poison(), insert));
    }
    vectors.into_iter().for_each(Value::erase);
}

fn can_split(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMInsertElement) => value.operand(2).as_uint().is_some(),
        Some(LLVMCall) => value.called_intrinsic().is_some_and(|name| {
            let name = name.trim_start_matches("llvm.");
            matches!(name, "smin" | "smax" | "umin" | "umax" | "fma" | "floor" | "fabs")
        }),
        Some(
            LLVMLoad | LLVMBitCast | LLVMExtractValue | LLVMGetElementPtr | LLVMAtomicRMW
            | LLVMFNeg,
        )
        | None => false,
        Some(_) => true,
    }
}

/// The components of each vector that has been split.
#[derive(Default)]
struct Parts(HashMap<Value, Vec<Value>>);

impl Parts {
    /// Component `at` of `value`. A scalar, such as the condition of a `select`, serves for all.
    fn get(&self, builder: &Builder, value: Value, at: u32) -> Value {
        match self.0.get(&value) {
            Some(parts) => parts[at as usize],
            None if value.ty().is_vector() => builder.extract_element(value, Value::u32(at)),
            None => value,
        }
    }

    /// Emits the scalar form of `vector` for component `at`. A phi has no edges yet.
    fn compute(&self, builder: &Builder, vector: Value, at: u32) -> Value {
        use Opcode::*;
        let (ty, opcode) = (vector.ty().element(), vector.opcode().expect("it is an instruction"));
        let part = |index| self.get(builder, vector.operand(index), at);
        let made = match opcode {
            LLVMPHI => return builder.phi(ty),
            LLVMInsertElement => {
                return part(usize::from(vector.operand(2).as_uint() == Some(at.into())));
            }
            LLVMShuffleVector => {
                let Some(pick) = vector.shuffle_mask()[at as usize] else { return ty.poison() };
                let lanes = vector.operand(0).ty().lanes();
                return self.get(builder, vector.operand((pick / lanes) as usize), pick % lanes);
            }
            LLVMCall => {
                let arguments: Vec<_> = (0..vector.arguments().len()).map(part).collect();
                builder.intrinsic(&vector.called_intrinsic().expect("it is one"), &[ty], &arguments)
            }
            LLVMSelect => builder.select(part(0), part(1), part(2)),
            LLVMFreeze => builder.freeze(part(0)),
            LLVMICmp => builder.icmp(vector.int_predicate(), part(0), part(1)),
            LLVMFCmp => builder.fcmp(vector.float_predicate(), part(0), part(1)),
            _ if vector.operand_count() == 2 => builder.binary(opcode, part(0), part(1)),
            _ => builder.cast(opcode, part(0), ty),
        };
        made.copy_flags_from(vector);
        made
    }
}
