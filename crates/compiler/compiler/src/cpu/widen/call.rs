//! The calling convention of vector forms. Part of the widener, which emits SIMD code with one
//! work-item in each lane.
//!
//! A *helper* is a function that was not inlined, and its *vector form* runs it for all lanes at
//! once. An argument with a constant stride from lane to lane is passed as its first lane, and any
//! other as a vector. The mask, if there is one, comes last, as an integer. The result is a vector.
//!
//! Of a value in the scalar code, `Form::First` is its first lane and `Form::Vector` all its lanes.

use std::collections::HashMap;
use std::fmt;

use super::vectors::{storable, wide_type};
use super::{Form, Role, Widener, control};
use crate::cpu::analysis::Shape;
use crate::cpu::build::Variable;
use crate::cpu::legality::Analysis;
use crate::cpu::target::Target;
use crate::ir::{Opcode, Type, Value};

/// The vector form for each call that has one.
pub type VectorForms = HashMap<Value, VectorForm>;

/// A helper's code for a whole vector.
#[derive(Clone, Debug)]
pub struct VectorForm {
    pub function: Value,
    pub signature: Signature,
}

/// What a vector form assumes of its calls.
#[derive(Clone, Debug)]
pub struct Signature {
    /// How each argument differs between lanes.
    pub shapes: Vec<Shape>,
    /// Whether some lanes may be idle.
    pub has_mask: bool,
}

impl Signature {
    /// The type of the form that serves `call` for `width` lanes.
    pub fn function_type(&self, call: Value, width: u32) -> Type {
        let passed = |(argument, shape): (Value, &Shape)| match shape {
            Shape::Linear(_) => argument.ty(),
            Shape::Varying => storable(wide_type(argument.ty(), width)),
        };
        let mut types: Vec<_> =
            call.arguments().into_iter().zip(&self.shapes).map(passed).collect();
        types.extend(self.has_mask.then(|| Type::int(width)));
        let result = if call.ty().is_sized() { wide_type(call.ty(), width) } else { call.ty() };
        result.function(&types)
    }
}

/// The letters are those of the vector function ABI: uniform, linear with a stride, vector, and
/// with a mask or not.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_mask { "M" } else { "N" })?;
        self.shapes.iter().try_for_each(|shape| match shape.linear().map(|linear| linear.stride) {
            None => f.write_str("v"),
            Some(0) => f.write_str("u"),
            Some(stride @ 1..) => write!(f, "l{stride}"),
            Some(stride) => write!(f, "ln{}", stride.unsigned_abs()),
        })
    }
}

/// Fills the declared `function` with the vector code of `helper`, which calls `callees`.
pub fn widen_helper(
    target: &Target,
    helper: Value,
    analysis: &Analysis,
    width: u32,
    callees: &VectorForms,
    function: Value,
    signature: &Signature,
) {
    let role = if signature.has_mask { Role::Any } else { Role::Full };
    let mut widener = Widener::new(target, analysis, function, width, role, callees);
    let passed = function.parameters();
    for ((parameter, shape), &passed) in
        helper.parameters().into_iter().zip(&signature.shapes).zip(&passed)
    {
        let (form, value) = match shape {
            Shape::Linear(_) => (Form::First, passed),
            Shape::Varying => {
                (Form::Vector, widener.builder.trunc(passed, widener.wide_type(parameter.ty())))
            }
        };
        widener.forms.insert((parameter, form), value);
    }
    let bits = passed.last().filter(|_| signature.has_mask);
    widener.mask = bits.map(|&bits| widener.builder.bitcast(bits, widener.mask_type()));
    let result = Some(function.value_type().result()).filter(|ty| ty.is_sized());
    widener.result = result.map(|ty| Variable::holding(&widener.builder, ty.poison()));
    control::emit(&mut widener, &analysis.cfg);
}

impl Widener<'_> {
    /// Emits `call` as a call of its vector form. Returns the wide result, if there is one.
    pub(super) fn call_form(&self, call: Value, form: &VectorForm) -> Option<Value> {
        let pass = |(argument, shape): (Value, &Shape)| match shape {
            Shape::Linear(_) => self.first(argument),
            Shape::Varying => {
                let vector = self.vector(argument);
                self.builder.zext(vector, storable(vector.ty()))
            }
        };
        let mut arguments: Vec<_> =
            call.arguments().into_iter().zip(&form.signature.shapes).map(pass).collect();
        arguments.extend(form.signature.has_mask.then(|| self.bits(self.active())));
        Some(self.builder.call(form.function, &arguments)).filter(|made| made.ty().is_sized())
    }

    /// Keeps what the active lanes return at `terminator`, if it returns a value.
    pub(super) fn keep_result(&self, terminator: Value) {
        let Some(result) = self.result.filter(|_| terminator.is(Opcode::LLVMRet)) else {
            return;
        };
        let new = self.vector(terminator.operand(0));
        let blend = |mask| self.blend(mask, new, result.get(&self.builder));
        result.set(&self.builder, self.mask.map_or(new, blend));
    }

    /// Returns from the function, once all lanes have.
    pub(super) fn finish(&self) {
        match self.result {
            Some(result) => self.builder.ret(result.get(&self.builder)),
            None => self.builder.ret_void(),
        };
    }
}
