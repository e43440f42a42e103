//! Gives each estimate of `1 / sqrt(x)` the processor's instruction.
//!
//! A result must not depend on how wide a vector is. So one kind of instruction serves every width:
//! `rsqrt14` with AVX-512, and `rsqrt` without it.

use sluice_abi::compile::Simd;

use super::target::Target;
use crate::ir::{Builder, Type, Value};
use crate::lower::rounding::is_rsqrt_estimate;

/// The narrowest register holds this many floats.
const FEWEST_LANES: u32 = 4;

/// Replaces the estimates in `function`, a register at a time.
pub fn lower(target: &Target, function: Value) {
    for call in function.instructions().into_iter().filter(|&it| is_rsqrt_estimate(it)) {
        let (builder, ty, count) = (&Builder::before(call), call.ty(), call.ty().components());
        let resize = |vector: Value, from: u32, lanes: u32| {
            let last = vector.ty().lanes() - 1;
            let places: Vec<_> = (from..from + lanes).map(|place| place.min(last)).collect();
            builder.shuffle(vector, vector.ty().poison(), &places)
        };
        let x = builder.bitcast(call.operand(0), Type::f32().vector(count));
        let lanes = count.next_power_of_two().clamp(FEWEST_LANES, target.register_lanes());
        let mut result = x;
        for start in (0..count).step_by(lanes as usize) {
            let part = resize(instruction(target, builder, resize(x, start, lanes)), 0, count);
            let pick = |at: u32| {
                if (start..start + lanes).contains(&at) { count + at - start } else { at }
            };
            result = builder.shuffle(result, part, &(0..count).map(pick).collect::<Vec<_>>());
        }
        call.replace_with(builder.bitcast(result, ty));
    }
}

fn instruction(target: &Target, builder: &Builder, x: Value) -> Value {
    let lanes = x.ty().lanes();
    if target.simd == Simd::Avx512 {
        let name = format!("llvm.x86.avx512.rsqrt14.ps.{}", 32 * lanes);
        return builder.intrinsic(&name, &[], &[x, x, Type::int(lanes.max(8)).all_ones()]);
    }
    let name =
        if lanes == FEWEST_LANES { "llvm.x86.sse.rsqrt.ps" } else { "llvm.x86.avx.rsqrt.ps.256" };
    builder.intrinsic(name, &[], &[x])
}
