//! Outlining: copies one iteration of a loop into a function of its own, which can be analysed,
//! split and widened while the loop stays as it is.
//!
//! The function's parameters are the values from before the loop, the induction variables, and a
//! pointer for each *carried* value. That is any other that an iteration leaves to the next, or to
//! the code after the loop. The function loads those first, and stores them last. Each component of
//! a short vector such as `float4` is carried separately.

use std::collections::HashMap;

use crate::cpu::build::copy_with;
use crate::cpu::target::Target;
use crate::induction::Induction;
use crate::ir::{Builder, Opcode, Type, Value};
use crate::simple_loop::SimpleLoop;

/// What a parameter of an [`Iteration`] stands for.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// A value from before the loop.
    Invariant(Value),
    /// An induction variable, which is `start` in the first iteration.
    Induction { induction: Induction, start: Value },
    /// A pointer to one component of a carried value. That is `start` at first, and each iteration
    /// leaves `next`, a value of the original loop.
    Carried { start: Value, next: Value, component: u32 },
}

/// One iteration of a loop.
pub struct Iteration {
    pub function: Value,
    /// One for each of the first parameters. Those of [`Extra`] follow.
    pub inputs: Vec<Input>,
}

/// The last parameters, through which the two parts of an iteration will talk.
#[derive(Clone, Copy)]
pub struct Extra {
    /// Holds an array for each value that is handed over, with an element for each lane.
    pub buffer: Value,
    /// Points to an `i32` with a bit for each lane that has serial work.
    pub lanes: Value,
    /// The iteration's lane, as `i64`.
    pub lane: Value,
}

impl Extra {
    pub fn of(function: Value) -> Self {
        let &[.., buffer, lanes, lane] = &function.parameters()[..] else {
            unreachable!("every iteration has them")
        };
        Self { buffer, lanes, lane }
    }

    pub fn list(self) -> [Value; 3] {
        [self.buffer, self.lanes, self.lane]
    }
}

impl Iteration {
    /// Outlines the body of `looped`, with its short vectors split into components.
    pub fn of(target: &Target, looped: &SimpleLoop) -> Self {
        // Each input, with the value that it stands for in the body, if any.
        let mut inputs: Vec<(Input, Option<Value>)> = Vec::new();
        let carried = |start: Value, next, phi| {
            (0..start.ty().components())
                .map(move |component| (Input::Carried { start, next, component }, phi))
        };
        let mut outputs = Vec::new();
        for phi in looped.header().phis() {
            let (start, next) = looped.start_and_next(phi);
            if let Some(induction) = Induction::of(phi, next) {
                inputs.push((Input::Induction { induction, start }, Some(phi)));
            } else {
                inputs.extend(carried(start, next, Some(phi)));
                outputs.push(next);
            }
        }
        for result in looped.exit.phis().into_iter().map(|phi| phi.operand(0)) {
            if looped.defines(result) && !outputs.contains(&result) {
                inputs.extend(carried(result.ty().poison(), result, None));
                outputs.push(result);
            }
        }
        let parameters = looped.header().function().parameters();
        let body = looped.instructions().skip(looped.header().phis().len());
        for used in body.flat_map(Value::operands).chain(outputs) {
            let is_outer = used.is_instruction() && !looped.defines(used);
            if (is_outer || parameters.contains(&used))
                && inputs.iter().all(|&(_, known)| known != Some(used))
            {
                inputs.push((Input::Invariant(used), Some(used)));
            }
        }

        let ty = |(input, _): &(Input, _)| match *input {
            Input::Invariant(value) | Input::Induction { start: value, .. } => value.ty(),
            Input::Carried { .. } => Type::ptr(),
        };
        let types: Vec<_> =
            inputs.iter().map(ty).chain([Type::ptr(), Type::ptr(), Type::i64()]).collect();
        let function = target.module.add_function("", Type::void().function(&types));
        copy_body(looped, &inputs, function);
        target.run(function, "scalarizer,instsimplify,adce,loop-simplify,lcssa");
        Self { function, inputs: inputs.into_iter().map(|(input, _)| input).collect() }
    }

    /// What `value` stands for, if it is a parameter.
    pub fn input(&self, value: Value) -> Option<Input> {
        if value.is_instruction() || value.is_constant() {
            return None;
        }
        let position = self.function.parameters().iter().position(|&it| it == value)?;
        self.inputs.get(position).copied()
    }

    /// Whether `instruction` is the load or the store of a carried value.
    pub fn carries(&self, instruction: Value) -> bool {
        let input = instruction.address().and_then(|pointer| self.input(pointer));
        matches!(input, Some(Input::Carried { .. }))
    }
}

/// One component of a short vector, or a scalar itself.
pub fn component_of(builder: &Builder, value: Value, component: u32) -> Value {
    if value.ty().is_vector() {
        builder.extract_element(value, Value::u32(component))
    } else {
        value
    }
}

/// `value` with one component replaced, which is all of a scalar.
pub fn with_component(builder: &Builder, value: Value, component: u32, new: Value) -> Value {
    if value.ty().is_vector() {
        builder.insert_element(value, new, Value::u32(component))
    } else {
        new
    }
}

fn copy_body(looped: &SimpleLoop, inputs: &[(Input, Option<Value>)], function: Value) {
    let blocks: HashMap<_, _> =
        looped.blocks.iter().map(|&block| (block, function.append_block(""))).collect();
    let builder = &Builder::at_end(function.entry_block());
    let mut copies: HashMap<_, _> =
        blocks.iter().map(|(old, new)| (old.as_value(), new.as_value())).collect();
    for (&(input, original), parameter) in inputs.iter().zip(function.parameters()) {
        let Some(original) = original else { continue };
        let mut value = parameter;
        if let Input::Carried { component, .. } = input {
            let so_far = copies.get(&original).copied().unwrap_or(original.ty().poison());
            let loaded = builder.load(original.ty().scalar(), parameter, 1);
            value = with_component(builder, so_far, component, loaded);
        }
        copies.insert(original, value);
    }

    let (mut phis, back_edge) = (Vec::new(), looped.latch.terminator());
    let copy_of = |copies: &HashMap<_, _>, value| copies.get(&value).copied().unwrap_or(value);
    for original in looped.instructions().skip(looped.header().phis().len()) {
        builder.move_to_end(blocks[&original.block()]);
        let is_hint = original.called_intrinsic().as_deref() == Some("llvm.assume");
        if original.is(Opcode::LLVMPHI) {
            copies.insert(original, builder.phi(original.ty()));
            phis.push(original);
        } else if Some(original) != back_edge && !is_hint {
            builder.locate_at(original);
            let copy = copy_with(builder, original, |it| copy_of(&copies, it));
            copies.insert(original, copy);
        }
    }
    for phi in phis {
        for (value, from) in phi.incoming() {
            copies[&phi].add_incoming(copy_of(&copies, value), blocks[&from]);
        }
    }
    builder.move_to_end(blocks[&looped.latch]);
    for (&(input, _), parameter) in inputs.iter().zip(function.parameters()) {
        if let Input::Carried { next, component, .. } = input {
            builder.store(component_of(builder, copy_of(&copies, next), component), parameter, 1);
        }
    }
    builder.ret_void();
}
