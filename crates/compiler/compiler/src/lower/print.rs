//! Turns each call of `printf` into calls to `print.cl` in the library of built-in functions, which
//! append a *record* to a buffer: the index of the format, then the arguments as 64-bit words. The
//! host formats the records later. [`sluice_abi::print`] has their layout.
//!
//! This follows inlining, so that a format may reach `printf` through variables and parameters. A
//! format that is still not a string literal is listed as `RUN_TIME_FORMAT`, the empty string. Its
//! text then goes into the record, and the host matches the arguments to it.

use sluice_abi::print::{Conversion, Piece, RUN_TIME_FORMAT, pieces};

use super::library;
use crate::ir::{Builder, Module, Opcode, Type, Value, space};
use crate::{Error, LoweredKernel, Primitive, Result};

/// The name of the function.
pub const PRINTF: &str = "printf";

/// A limit on the length of a string that no string reaches.
const UNLIMITED: u32 = u32::MAX;

/// One thing in a record.
enum Field {
    Word(Value),
    /// `length` bytes, and a NUL.
    String {
        text: Value,
        length: Value,
    },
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
        let (&format, arguments) = arguments
            .split_first()
            .filter(|(format, _)| is_constant_pointer(**format))
            .ok_or(Error::new("the format of `printf` must be a `constant` string"))?;
        let writer = RecordWriter { module, builder: Builder::before(call) };
        let text = literal(format).unwrap_or_default();
        let fields = if text == RUN_TIME_FORMAT {
            writer.fields_with_format(format, arguments)
        } else {
            writer.fields(&text, arguments)
        };
        let index = formats.iter().position(|known| *known == text).unwrap_or_else(|| {
            formats.push(text);
            formats.len() - 1
        });
        call.replace_with(writer.write(index, &fields));
    }
    Ok(formats)
}

/// Gives the formats to each kernel that prints, or whose enqueued blocks may. Code prints if its
/// `item`, the function for one work-item, calls `PrintBuffer`. That is a *primitive*, a
/// placeholder that the back end replaces, here with the buffer's address.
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
    if !pointer.is_variable() || !pointer.is_read_only() {
        return None;
    }
    let array = pointer.initializer().filter(|array| array.ty().is_array())?;
    let length = array.ty().array_length();
    let byte = |index| Some(array.const_element(index as u32)?.as_uint()? as u8);
    (0..length).map(byte).take_while(|&byte| byte != Some(0)).collect()
}

fn is_constant_pointer(value: Value) -> bool {
    value.ty() == Type::ptr_in(space::CONSTANT)
}

/// Makes the code for one call.
struct RecordWriter<'a> {
    module: &'a Module,
    builder: Builder,
}

impl RecordWriter<'_> {
    /// The fields for exactly the arguments that `format` reads. Clang has warned if the arguments
    /// do not match it.
    fn fields(&self, format: &[u8], arguments: &[Value]) -> Vec<Field> {
        let mut arguments = arguments.iter().copied();
        let mut next = || arguments.next().unwrap_or(Value::u64(0));
        let mut fields = Vec::new();
        for piece in pieces(format) {
            let Piece::Conversion(conversion @ Conversion { lanes, specifier, .. }) = piece else {
                continue;
            };
            // Each `*` in the width or precision takes an `int` argument before the value.
            let stars: Vec<_> = (0..conversion.stars()).map(|_| next()).collect();
            fields.extend(stars.iter().map(|&star| Field::Word(self.word(star, 0))));
            let value = next();
            if specifier == b's' {
                fields.push(self.string(value, self.precision(&conversion, &stars)));
            } else {
                fields.extend((0..lanes).map(|lane| Field::Word(self.word(value, lane))));
            }
        }
        fields
    }

    /// The fields for a format that is known only at run time: the format itself, then each
    /// argument, encoded according to its own type.
    fn fields_with_format(&self, format: Value, arguments: &[Value]) -> Vec<Field> {
        let mut fields = vec![
            self.string(format, Value::u32(UNLIMITED)),
            Field::Word(Value::u64(arguments.len() as u64)),
        ];
        let mut previous = Value::u32(0);
        for (index, &argument) in (0..).zip(arguments) {
            let lanes = if argument.ty().is_vector() { argument.ty().lanes() } else { 1 };
            let mut own: Vec<_> =
                (0..lanes).map(|lane| Field::Word(self.word(argument, lane))).collect();
            if argument.ty().is_pointer() {
                // The library parses the format at run time, to find how many bytes it reads
                // through this pointer. A precision of `.*` would take the `previous` argument.
                let limit = self.call("limit", &[format, Value::u32(index), previous]);
                own.push(self.string(argument, limit));
            }
            fields.push(Field::Word(self.word(self.count_words(&own), 0)));
            fields.extend(own);
            previous = self.int(argument);
        }
        fields
    }

    /// The most bytes that a `%s` reads. A negative precision means no limit, which needs no test,
    /// since it is huge when read as unsigned.
    fn precision(&self, conversion: &Conversion, stars: &[Value]) -> Value {
        let layout = String::from_utf8_lossy(conversion.layout);
        match (layout.split_once('.'), stars) {
            (None, _) => Value::u32(UNLIMITED),
            (Some((_, "*")), &[.., star]) => self.int(star),
            (Some((_, "")), _) => Value::u32(0),
            (Some((_, digits)), _) => Value::u32(digits.parse().unwrap_or(UNLIMITED)),
        }
    }

    /// At most `limit` bytes of the string at `pointer`. A value that is not a pointer gives an
    /// empty string.
    fn string(&self, pointer: Value, limit: Value) -> Field {
        let text = if !pointer.ty().is_pointer() {
            Type::ptr_in(space::CONSTANT).zero()
        } else if is_constant_pointer(pointer) || pointer.ty() == Type::ptr() {
            pointer
        } else {
            self.builder.cast(Opcode::LLVMAddrSpaceCast, pointer, Type::ptr())
        };
        let length = self.call(&format!("length_{}", space_name(text)), &[text, limit]);
        Field::String { text, length }
    }

    /// One element of `value`, as a word.
    fn word(&self, value: Value, lane: u32) -> Value {
        let (builder, ty, long) = (&self.builder, value.ty(), Type::i64());
        if ty.is_vector() && lane < ty.lanes() {
            self.word(builder.extract_element(value, Value::u32(lane)), 0)
        } else if ty.is_vector() {
            long.zero()
        } else if ty.is_int() {
            builder.resize(value, long, true)
        } else if ty.is_pointer() {
            builder.cast(Opcode::LLVMPtrToInt, value, long)
        } else if ty == Type::f64() {
            builder.cast(Opcode::LLVMBitCast, value, long)
        } else if ty.is_float() {
            self.word(builder.cast(Opcode::LLVMFPExt, value, Type::f64()), 0)
        } else {
            long.zero()
        }
    }

    /// `value` as the `int` that a `*` takes.
    fn int(&self, value: Value) -> Value {
        self.builder.resize(self.word(value, 0), Type::i32(), true)
    }

    fn count_words(&self, fields: &[Field]) -> Value {
        let mut words = Value::u32(fields.len() as u32);
        for field in fields {
            // Beside its whole words, a string has the one that holds its NUL.
            if let Field::String { length, .. } = *field {
                words = self.builder.add(words, self.builder.udiv(length, Value::u32(8)));
            }
        }
        words
    }

    /// Appends a record, and gives `printf`'s result.
    fn write(&self, format: usize, fields: &[Field]) -> Value {
        let start = self.call("begin", &[Value::u32(format as u32), self.count_words(fields)]);
        let end = fields.iter().fold(start, |at, field| match *field {
            Field::Word(word) => self.call("word", &[at, word]),
            Field::String { text, length } => {
                self.call(&format!("string_{}", space_name(text)), &[at, text, length])
            }
        });
        self.call("end", &[end])
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Value {
        let name = format!("__sluice_print_{name}");
        library::call(self.module, &self.builder, &name, Type::i32(), arguments)
    }
}

/// How the names of the library's functions for the string at `pointer` end.
fn space_name(pointer: Value) -> &'static str {
    if is_constant_pointer(pointer) { "constant" } else { "generic" }
}
