//! Pads vectors such as `<48 x i8>`, which come from three components, where they leave a block.
//!
//! LLVM passes those from block to block one element at a time. This runs after all other passes,
//! which would undo it.

use std::collections::HashMap;

use super::masks::leaves_block;
use super::target::Target;
use crate::ir::{Builder, Opcode, Value};

/// Gives each such vector of `function` a power of two of elements.
pub fn pad(target: &Target, function: Value) {
    let is_phi = |value: Value| value.is(Opcode::LLVMPHI);
    let mut odd = function.instructions();
    odd.retain(|&it| {
        it.ty().is_vector() && !it.ty().lanes().is_power_of_two() && it.ty().lanes() > 4
    });
    odd.retain(|&it| is_phi(it) || leaves_block(it));
    let mut padded = HashMap::new();
    for &value in &odd {
        let (ty, users) = (value.ty(), value.users());
        let long = if is_phi(value) {
            Builder::before(value).phi(ty.element().vector(ty.lanes().next_power_of_two()))
        } else {
            lengthen(&Builder::before(value.next().expect("a vector ends no block")), value)
        };
        padded.insert(value, long);
        let is_far =
            |user: &Value| !is_phi(*user) && (is_phi(value) || user.block() != value.block());
        for user in users.into_iter().filter(is_far) {
            let all: Vec<_> = (0..ty.lanes()).collect();
            user.replace_operand(
                value,
                Builder::before(user).shuffle(long, long.ty().poison(), &all),
            );
        }
    }
    for &phi in odd.iter().filter(|&&value| is_phi(value)) {
        for (value, from) in phi.incoming() {
            let end = Builder::before(from.terminator().expect("a block has a terminator"));
            let long = *padded.entry(value).or_insert_with(|| lengthen(&end, value));
            padded[&phi].add_incoming(long, from);
        }
    }
    if !odd.is_empty() {
        target.run(function, "adce");
    }
}

fn lengthen(builder: &Builder, value: Value) -> Value {
    let places: Vec<_> = (0..value.ty().lanes().next_power_of_two()).collect();
    builder.shuffle(value, value.ty().poison(), &places)
}
