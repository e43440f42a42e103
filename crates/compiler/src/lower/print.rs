//! Turns calls of `printf` into calls to the library's `print.cl`.
//!
//! This follows inlining, so that a format may reach `printf` through variables and parameters.

use sluice_abi::print::{Conversion, Piece, pieces};

use super::library;
use crate::ir::{Builder, Module, Opcode, Type, Value, space};
use crate::{Error, LoweredKernel, Primitive, Result};

/// The name of the function.
pub const PRINTF: &str = "printf";

/// One thing in a record.
enum Field {
    Word(Value),
    String(Value),
}

/// Lowers every call, and returns the formats that the records name.
pub fn lower_calls(module: &Module) -> Result<Vec<Vec<u8>>> {
    let mut formats = Vec::new();
    let Some(printf) = module.function(PRINTF).filter(|printf| printf.is_declaration()) else {
        return Ok(formats);
    };
    module.run_passes("function(instcombine<no-verify-fixpoint>,simplifycfg)", None);
    for call in printf.calls() {
        let arguments = call.arguments();
        let format = arguments.first().and_then(|&format| literal(format));
        let format = format.ok_or(Error::new("the format of `printf` must be a string literal"))?;
        let builder = Builder::before(call);
        let fields = fields(&builder, &format, &arguments[1..]);
        let index = formats.iter().position(|known| *known == format).unwrap_or_else(|| {
            formats.push(format);
            formats.len() - 1
        });
        call.replace_with(record(module, &builder, index, &fields));
    }
    Ok(formats)
}

/// Gives the formats to each kernel that prints, or whose children may.
pub fn share_formats(kernels: &mut [LoweredKernel], formats: &[Vec<u8>]) {
    let prints = |item| Primitive::any_in(item, |primitive| primitive == Primitive::PrintBuffer);
    if formats.is_empty() {
        return;
    }
    let a_block_prints = kernels.iter().any(|block| block.kernel.is_block && prints(block.item));
    for LoweredKernel { item, kernel } in kernels {
        if !kernel.is_block && (prints(*item) || kernel.enqueues && a_block_prints) {
            kernel.formats = formats.to_vec();
        }
    }
}

/// The text of a constant string.
fn literal(pointer: Value) -> Option<Vec<u8>> {
    let is_constant = pointer.is_variable() && pointer.is_read_only();
    let array = is_constant.then(|| pointer.initializer())??;
    let length = array.ty().is_array().then(|| array.ty().array_length())?;
    let byte = |index| Some(array.const_element(index as u32)?.as_uint()? as u8);
    (0..length).map(byte).take_while(|&byte| byte != Some(0)).collect()
}

/// Exactly what `format` reads. Clang has warned if the arguments do not match it.
fn fields(builder: &Builder, format: &[u8], arguments: &[Value]) -> Vec<Field> {
    let mut arguments = arguments.iter().copied();
    let mut next = || arguments.next().unwrap_or(Value::u64(0));
    let mut fields = Vec::new();
    for piece in pieces(format) {
        let Piece::Conversion(conversion @ Conversion { lanes, specifier, .. }) = piece else {
            continue;
        };
        fields.extend((0..conversion.stars()).map(|_| Field::Word(word(builder, next(), 0))));
        let (value, string) = (next(), Type::ptr_in(space::CONSTANT));
        if specifier == b's' {
            fields.push(Field::String(if value.ty() == string { value } else { string.zero() }));
        } else {
            fields.extend((0..lanes).map(|lane| Field::Word(word(builder, value, lane))));
        }
    }
    fields
}

/// One element of `value`, as a word.
fn word(builder: &Builder, value: Value, lane: u32) -> Value {
    let (ty, long) = (value.ty(), Type::i64());
    if ty.is_vector() && lane < ty.lanes() {
        word(builder, builder.extract_element(value, Value::u32(lane)), 0)
    } else if ty.is_vector() {
        long.zero()
    } else if ty.is_int() {
        builder.resize(value, long, true)
    } else if ty.is_pointer() {
        builder.cast(Opcode::LLVMPtrToInt, value, long)
    } else if ty == Type::f64() {
        builder.cast(Opcode::LLVMBitCast, value, long)
    } else if ty.is_float() {
        word(builder, builder.cast(Opcode::LLVMFPExt, value, Type::f64()), 0)
    } else {
        long.zero()
    }
}

/// Appends a record, and gives `printf`'s result.
fn record(module: &Module, builder: &Builder, format: usize, fields: &[Field]) -> Value {
    let call = |name: &str, arguments: &[Value]| {
        library::call(module, builder, &format!("__sluice_print_{name}"), Type::i32(), arguments)
    };
    let words = fields.iter().fold(Value::u32(0), |words, field| match *field {
        Field::Word(_) => builder.add(words, Value::u32(1)),
        Field::String(text) => builder.add(words, call("string_words", &[text])),
    });
    let start = call("begin", &[Value::u32(format as u32), words]);
    let end = fields.iter().fold(start, |at, field| match *field {
        Field::Word(word) => call("word", &[at, word]),
        Field::String(text) => call("string", &[at, text]),
    });
    call("end", &[end])
}
