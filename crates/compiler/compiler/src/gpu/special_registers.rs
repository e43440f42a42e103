//! Gives inline PTX in a child kernel the child's own `%tid`, `%ntid`, `%ctaid` and `%nctaid`.
//!
//! A child is run by the threads of a persistent kernel, whose ids those special registers hold. So
//! each mention of one becomes a further input of the statement. Its value comes from a
//! *primitive*, the placeholder call through which OpenCL C gets the same id or size.

use crate::Primitive;
use crate::ir::{Builder, Module, Type, Value};
use crate::lower::assembly::reads_gpu_ids;

/// Makes the primitive for a dimension.
type Query = fn(usize) -> Primitive;

const REGISTERS: [(&str, Query); 4] = [
    ("%tid", Primitive::LocalId),
    ("%ntid", Primitive::LocalSize),
    ("%ctaid", Primitive::GroupId),
    ("%nctaid", Primitive::GroupCount),
];

/// Rewrites the statements of `body`. Every function that reads an id has been inlined into it.
pub fn replace(module: &Module, body: Value) {
    for statement in body.instructions().into_iter().filter(|&it| reads_gpu_ids(it)) {
        rewrite(module, statement);
    }
}

/// The text before the first of the registers, that register's query, and the text after its name.
fn split_at_register(text: &str) -> Option<(&str, Query, &str)> {
    text.match_indices('%').find_map(|(start, _)| {
        let length = text[start + 1..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let end = length.map_or(text.len(), |length| start + 1 + length);
        let (_, query) = REGISTERS.iter().find(|(name, _)| *name == &text[start..end])?;
        Some((&text[..start], *query, &text[end..]))
    })
}

/// The index of the component that `text` starts by selecting, as `.y` does.
fn component(text: &str) -> Option<usize> {
    let letter = text.strip_prefix('.')?.chars().next()?;
    "xyzw".find(letter).or("rgba".find(letter))
}

fn rewrite(module: &Module, statement: Value) {
    let (text, constraints) = statement.called_assembly().expect("it is assembly");
    let builder = Builder::before(statement);
    // Operands are numbered in the order of their constraints, which the clobbers must follow.
    let (clobbers, mut operands): (Vec<_>, Vec<_>) =
        constraints.split_terminator(',').partition(|constraint| constraint.starts_with('~'));
    let mut arguments = statement.arguments();

    let (mut rewritten, mut rest) = (String::new(), text.as_str());
    while let Some((before, query, after)) = split_at_register(rest) {
        rewritten += before;
        // PTX lets old code move these registers as 16-bit values.
        let instruction = rewritten.rsplit(';').next().unwrap_or_default();
        let is_short = ["mov.u16", "mov.s16", "mov.b16"].iter().any(|it| instruction.contains(it));
        let (ty, constraint) = if is_short { (Type::int(16), "h") } else { (Type::i32(), "r") };
        let mut operand = |dim| {
            let value = if dim < 3 { query(dim).ask(module, &builder) } else { ty.zero() };
            arguments.push(if value.ty() == ty { value } else { builder.trunc(value, ty) });
            operands.push(constraint);
            format!("${}", operands.len() - 1)
        };
        if let Some(dim) = component(after) {
            rewritten += &operand(dim);
            rest = &after[".x".len()..];
        } else {
            rewritten += &format!("{{{}}}", [0, 1, 2, 3].map(operand).join(", "));
            rest = after;
        }
    }
    rewritten += rest;

    let constraints = [operands, clobbers].concat().join(",");
    let call = builder.call_assembly(statement.ty(), &rewritten, &constraints, &arguments);
    statement.replace_with(call);
}
