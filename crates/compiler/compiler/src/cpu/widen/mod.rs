//! The widener, which is whole-function vectorisation (Karrenberg and Hack, CGO 2011): from the
//! code of one work-item to the code of a SIMD vector of them, neighbours in dimension 0.
//!
//! Invariant: a block runs only if some lane is active in it. So what is uniform may be computed,
//! loaded and stored as a scalar, and at least one lane's address is always valid.
//!
//! A value that varies between lanes becomes a vector: a `T` becomes a `<W x T>`, and a `<N x T>` a
//! `<W*N x T>`, one lane after the other. A *linear* value, which has a constant stride from lane
//! to lane, is computed for the first lane only. If its stride is *speculative*, it is also checked
//! at run time.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. In the result, one gives its answer
//! for the first lane.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! An *exchange* is a primitive that a sub-group's lanes call together, such as a ballot or a
//! shuffle. `AllBelow` is a bounds test with one answer for all lanes. `LiveLanes` stands for the
//! number of lanes that hold work-items.

mod all_below;
mod atomic;
mod call;
mod control;
mod exchange;
mod gather;
mod lanes;
mod linear;
mod linearise;
mod mask;
mod memory;
mod operation;
mod predicted;
mod prefetch;
mod reports;
mod strided;
mod transpose;
mod vectors;

use std::collections::HashMap;

pub use call::{Signature, VectorForm, VectorForms, widen_helper};
pub use operation::is_elementwise_call;
pub use predicted::Cover;
pub use strided::{is_dense_access, is_wide_access};
pub use vectors::storable;

use super::analysis::{Divergence, Shape};
use super::build::{Variable, copy_with};
use super::legality::Analysis;
use super::placeholder::Placeholder;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, IntPredicate, Opcode, Type, Value};
use crate::reports::is_report;

/// Functions with more instructions get the shortest code for their rarer cases.
const MOST_GROWN: usize = 800;

/// Which of a row's vectors some code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Those that have a work-item in every lane.
    Full,
    /// Only the last, whose last lanes may be idle.
    Remainder,
    /// All of them.
    Any,
}

/// Makes the code of `width` work-items from `item`. The `streamed` stores may bypass the cache,
/// and `callees` has vector code for calls.
pub fn widen(
    target: &Target,
    item: Value,
    analysis: &Analysis,
    width: u32,
    role: Role,
    streamed: &[Value],
    callees: &VectorForms,
) -> Value {
    let function = target.module.add_function("", item.value_type());
    let mut widener = Widener::new(target, analysis, function, width, role, callees);
    widener.streamed = streamed;
    let parameters = item.parameters().into_iter().map(|it| (it, Form::First));
    widener.forms.extend(parameters.zip(function.parameters()));
    if role != Role::Full {
        let live = widener.splat(Placeholder::LiveLanes.call(target.module, &widener.builder));
        let lanes = widener.steps(Type::i32(), 1);
        widener.mask = Some(widener.builder.icmp(IntPredicate::LLVMIntSLT, lanes, live));
    }
    control::emit(&mut widener, &analysis.cfg);
    function
}

/// One of the representations of an original value in the vector code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// The first lane of a linear value.
    First,
    /// The same as `i64`, for an integer that does not wrap. It is computed apart, since the first
    /// lane may be idle, and so free to overflow.
    Long,
    /// Whether a speculative stride is right for this vector.
    IsSpeculationRight,
    /// All lanes.
    Vector,
}

impl Form {
    /// Those that are computed for a value, and from which the others follow.
    fn kept(shape: Shape, ty: Type) -> Vec<Self> {
        let Some(linear) = shape.linear() else { return vec![Self::Vector] };
        let mut forms = vec![Self::First];
        if linear.stride != 0 && linear.no_wrap && ty.is_int() && ty.bits() < 64 {
            forms.push(Self::Long);
        }
        if linear.is_speculative {
            forms.extend([Self::IsSpeculationRight, Self::Vector]);
        }
        forms
    }
}

struct Widener<'a> {
    target: &'a Target<'a>,
    divergence: &'a Divergence,
    builder: Builder,
    width: u32,
    streamed: &'a [Value],
    forms: HashMap<(Value, Form), Value>,
    /// The active lanes, or `None` for all.
    mask: Option<Value>,
    prefetches: HashMap<Value, prefetch::Ahead>,
    /// Whether this code runs most work-items.
    is_main: bool,
    /// Whether longer code is worth the time that it takes to build.
    may_grow: bool,
    callees: &'a VectorForms,
    /// What the lanes that have returned gave, if the function has a result.
    result: Option<Variable>,
}

impl<'a> Widener<'a> {
    /// A widener at the start of the empty `function`, with all lanes active.
    fn new(
        target: &'a Target<'a>,
        Analysis { cfg, divergence }: &'a Analysis,
        function: Value,
        width: u32,
        role: Role,
        callees: &'a VectorForms,
    ) -> Self {
        let is_main = role != Role::Remainder;
        Self {
            target,
            divergence,
            builder: Builder::at_end(function.append_block("")),
            width,
            streamed: &[],
            forms: HashMap::new(),
            mask: None,
            prefetches: prefetch::choose(cfg, divergence, target.layout),
            is_main,
            may_grow: is_main && cfg.instructions().count() <= MOST_GROWN,
            callees,
            result: None,
        }
    }

    /// Emits any instruction but a phi or a terminator.
    fn instruction(&mut self, instruction: Value) {
        self.builder.locate_at(instruction);
        if instruction.is(Opcode::LLVMAlloca) {
            let slot =
                Builder::at_start(self.builder.block().function()).insert(instruction.copy());
            self.forms.insert((instruction, Form::First), slot);
            return;
        }
        if let Some(primitive) = Primitive::called_by(instruction).filter(|it| it.is_exchange()) {
            return self.exchange(instruction, primitive);
        }
        if Primitive::called_by(instruction) == Some(Primitive::AllBelow) {
            return self.all_below(instruction);
        }
        if is_report(instruction) {
            return self.report(instruction);
        }
        let shape = self.divergence.shape(instruction);
        if instruction.is(Opcode::LLVMAtomicRMW) && shape != Shape::Varying {
            return self.tickets(instruction);
        }
        if let Some(linear) = shape.linear() {
            self.linear(instruction, linear);
        }
        if Form::kept(shape, instruction.ty()).contains(&Form::Vector)
            && let Some(vector) = self.varying(instruction)
        {
            self.forms.insert((instruction, Form::Vector), vector);
        }
    }

    /// One form of an original value.
    fn form(&self, value: Value, form: Form) -> Value {
        if let Some(&kept) = self.forms.get(&(value, form)) {
            return kept;
        }
        match form {
            Form::First => {
                assert!(!value.is_instruction(), "{value:?} has no first lane");
                value
            }
            Form::Long => self.builder.sext(self.first(value), Type::i64()),
            Form::IsSpeculationRight => Value::bool(true),
            Form::Vector => {
                let (first, stride) = (self.first(value), self.stride(value));
                match stride {
                    0 => self.splat(first),
                    _ if first.ty().is_pointer() => {
                        self.builder.gep(Type::i8(), first, &[self.steps(Type::i64(), stride)])
                    }
                    _ => self.builder.add(self.splat(first), self.steps(first.ty(), stride)),
                }
            }
        }
    }

    fn first(&self, value: Value) -> Value {
        self.form(value, Form::First)
    }

    fn vector(&self, value: Value) -> Value {
        self.form(value, Form::Vector)
    }

    /// A scalar if the value is uniform, and else a vector.
    fn narrowest(&self, value: Value) -> Value {
        if self.is_uniform(value) { self.first(value) } else { self.vector(value) }
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.divergence.shape(value).is_uniform()
    }

    fn stride(&self, value: Value) -> i64 {
        self.divergence.shape(value).linear().expect("only linear values have a stride").stride
    }

    fn form_type(&self, ty: Type, form: Form) -> Type {
        match form {
            Form::First => ty,
            Form::Long => Type::i64(),
            Form::IsSpeculationRight => Type::bool(),
            Form::Vector => self.wide_type(ty),
        }
    }

    /// A scalar copy of an instruction. Its flags go unless it is uniform, as they hold only for
    /// active lanes.
    fn scalar_copy(&self, instruction: Value, operand: impl FnMut(Value) -> Value) -> Value {
        let copy = copy_with(&self.builder, instruction, operand);
        if !instruction.operands().into_iter().all(|operand| self.is_uniform(operand)) {
            copy.drop_poison_flags();
        }
        copy
    }
}
