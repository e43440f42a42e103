//! Gives each [opaque operation](Opaque) the processor's instruction.
//!
//! A result must not depend on how wide a vector is. So one kind of instruction serves every width:
//! an estimate is `rsqrt14` with AVX-512, and `rsqrt` without it.

use sluice_abi::compile::Simd;

use super::target::Target;
use crate::ir::{Builder, Place, Type, Value};
use crate::lower::opaque::Opaque;

/// The narrowest register.
const FEWEST_BITS: u32 = 128;
const TABLE_ENTRIES: u32 = 16;
/// Tells `getmant` to give a number in [1, 2), or NaN for a negative one.
const FROM_ONE_TO_TWO: u32 = 0b1100;
/// Tells an instruction of 512 bits to round as usual.
const USUAL_ROUNDING: u32 = 4;

/// Tells LLVM's loop vectoriser of the vector forms of the operations in `function`.
pub fn offer_vector_forms(target: &Target, function: Value) {
    for call in function.instructions().into_iter().filter(|it| !it.ty().is_vector()) {
        let Some(operation) = Opaque::called_by(call) else { continue };
        let types: Vec<_> = call.arguments().into_iter().map(Value::ty).collect();
        let kinds: String =
            types.iter().map(|it| if it.is_pointer() { 'u' } else { 'v' }).collect();
        let form = |lanes| {
            let widen = |&ty: &Type| if ty.is_pointer() { ty } else { ty.vector(lanes) };
            let parameters: Vec<_> = types.iter().map(widen).collect();
            let wide = operation.declare(target.module, call.ty().vector(lanes), &parameters);
            format!("_ZGV_LLVM_N{lanes}{kinds}_{}({})", call.callee().name(), wide.name())
        };
        call.add_string_attribute("vector-function-abi-variant", &[4, 8, 16].map(form).join(","));
        call.remove_attribute(Place::Function, "nobuiltin");
    }
}

/// Replaces the operations in `function`.
pub fn lower(target: &Target, function: Value) {
    for call in function.instructions() {
        let Some(operation) = Opaque::called_by(call) else { continue };
        let builder = &Builder::before(call);
        call.replace_with(if operation == Opaque::Lookup && !call.ty().is_vector() {
            let (table, index) = (call.operand(0), call.operand(1));
            let entry = builder.and(index, index.ty().const_int((TABLE_ENTRIES - 1).into()));
            builder.load_invariant(call.ty(), builder.gep(call.ty(), table, &[entry]), 1)
        } else {
            by_registers(target, builder, operation, call)
        });
    }
}

/// Computes `call` a register at a time.
fn by_registers(target: &Target, builder: &Builder, operation: Opaque, call: Value) -> Value {
    let (ty, count) = (call.ty(), call.ty().components());
    let resize = |value: Value, from: u32, lanes: u32| {
        let last = value.ty().components() - 1;
        let vector = builder.bitcast(value, value.ty().scalar().vector(last + 1));
        let places: Vec<_> = (from..from + lanes).map(|place| place.min(last)).collect();
        builder.shuffle(vector, vector.ty().poison(), &places)
    };
    let bits = 8 * target.layout.size(ty.scalar()) as u32;
    let most = 32 * target.register_lanes() / bits;
    let fewest = if operation == Opaque::Lookup { most } else { FEWEST_BITS / bits };
    let lanes = count.next_power_of_two().clamp(fewest, most);
    let mut result = ty.scalar().vector(count).poison();
    for start in (0..count).step_by(lanes as usize) {
        let cut = |it: Value| if it.ty().is_pointer() { it } else { resize(it, start, lanes) };
        let operands: Vec<_> = call.arguments().into_iter().map(cut).collect();
        let part = instruction(target, builder, operation, ty.scalar().vector(lanes), operands);
        let pick = |at| if (start..start + lanes).contains(&at) { count + at - start } else { at };
        let picks: Vec<_> = (0..count).map(pick).collect();
        result = builder.shuffle(result, resize(part, 0, count), &picks);
    }
    builder.bitcast(result, ty)
}

/// The instruction for one register of type `ty`.
fn instruction(
    target: &Target,
    builder: &Builder,
    operation: Opaque,
    ty: Type,
    mut operands: Vec<Value>,
) -> Value {
    let bits = 8 * target.layout.size(ty);
    let x86 = |name: &str, operands: &[Value]| {
        builder.intrinsic(&format!("llvm.x86.{name}"), &[], operands)
    };
    let name = match operation {
        Opaque::RsqrtEstimate if target.simd < Simd::Avx512 => {
            return x86(if bits == 128 { "sse.rsqrt.ps" } else { "avx.rsqrt.ps.256" }, &operands);
        }
        Opaque::Lookup => {
            let (table, indices) = (operands[0], operands[1]);
            let register =
                |at| builder.load_invariant(ty, builder.gep(ty, table, &[Value::u64(at)]), 1);
            return match ty.lanes() {
                TABLE_ENTRIES => x86("avx512.permvar.sf.512", &[register(0), indices]),
                _ => x86("avx512.vpermi2var.pd.512", &[register(0), indices, register(1)]),
            };
        }
        Opaque::RsqrtEstimate => "rsqrt14",
        Opaque::Scale => "mask.scalef",
        Opaque::Exponent => "mask.getexp",
        Opaque::Significand => {
            operands.push(Value::u32(FROM_ONE_TO_TWO));
            "mask.getmant"
        }
    };
    // These take a mask, and a value for the lanes that it leaves out.
    operands.extend([ty.zero(), Type::int(ty.lanes().max(8)).all_ones()]);
    if bits == 512 && operation != Opaque::RsqrtEstimate {
        operands.push(Value::u32(USUAL_ROUNDING));
    }
    let precision = if ty.element() == Type::f32() { "ps" } else { "pd" };
    x86(&format!("avx512.{name}.{precision}.{bits}"), &operands)
}
