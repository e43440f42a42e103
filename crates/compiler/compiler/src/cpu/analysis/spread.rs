//! Which values and branches differ between work-items.
//!
//! A shape describes only the items that compute the value together. So a loop counter is uniform
//! inside a loop that items leave at different times, and it is the phi at the exit that varies.
//! The function must be in LCSSA form, so that there is such a phi.

use std::collections::HashMap;

use super::{Flow, Node, Shape, shape};
use crate::Primitive;
use crate::cpu::hook::Hook;
use crate::ir::{Layout, Opcode, Value};

/// Which work-items are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This many neighbours in dimension 0, which run in step.
    Vector(u32),
    /// A whole group, whose items run one after another between barriers.
    Group,
}

/// The result of the analysis.
#[derive(Debug)]
pub struct Spread {
    shapes: HashMap<Value, Shape>,
    /// Nodes after which items may part: divergent branches, and the ends of divergent loops.
    parts: Vec<bool>,
    /// Nodes that items may enter by different edges, or at different times.
    joins: Vec<bool>,
    /// Nodes that some items may reach without the others.
    partial: Vec<bool>,
}

impl Spread {
    /// Starts from everything being uniform, and weakens that until it holds.
    pub fn of(flow: &Flow, scope: Scope, layout: Layout) -> Self {
        let nowhere = vec![false; flow.nodes().len()];
        let mut spread = Self {
            shapes: HashMap::new(),
            parts: nowhere.clone(),
            joins: nowhere.clone(),
            partial: nowhere,
        };
        let instructions: Vec<_> = flow.instructions().collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(node, instruction) in &instructions {
                let old = spread.shapes.get(&instruction).copied();
                if old == Some(Shape::Varying) {
                    continue;
                }
                let found = spread.evaluate(instruction, node, scope, layout);
                let new = old.map_or(found, |old| old.join(found));
                spread.shapes.insert(instruction, new);
                changed |= old != Some(new);
                if !new.is_uniform() && instruction.condition().is_some() {
                    spread.part_at(node, flow);
                }
            }
        }
        spread
    }

    /// The shape of any value. That of an instruction with no result describes its operands, and
    /// one that was added after the analysis may have any.
    pub fn shape(&self, value: Value) -> Shape {
        let unknown = if value.is_instruction() { Shape::Varying } else { Shape::UNIFORM };
        self.shapes.get(&value).copied().unwrap_or(unknown)
    }

    /// Whether the items at a node may go different ways, or leave the loop that it ends apart.
    pub fn parts(&self, node: Node) -> bool {
        self.parts[node]
    }

    /// Whether items may enter a node by different edges, or at different times.
    pub fn joins(&self, node: Node) -> bool {
        self.joins[node]
    }

    /// Whether some items may reach a node without the others.
    pub fn is_partial(&self, node: Node) -> bool {
        self.partial[node]
    }

    fn evaluate(&self, instruction: Value, node: Node, scope: Scope, layout: Layout) -> Shape {
        if let Some(shape) = source(instruction, scope) {
            return shape;
        }
        let operands = instruction.operands();
        if let Some(primitive) = Primitive::called_by(instruction).filter(|it| it.is_exchange()) {
            let varies = primitive == Primitive::Shuffle && !self.shape(operands[2]).is_uniform();
            return if varies { Shape::Varying } else { Shape::UNIFORM };
        }
        if instruction.is(Opcode::LLVMPHI) {
            let known = |value: &Value| {
                !value.is_undefined()
                    && (!value.is_instruction() || self.shapes.contains_key(value))
            };
            let shapes = operands.into_iter().filter(known).map(|value| self.shape(value));
            let shape = shapes.reduce(Shape::join).unwrap_or(Shape::UNIFORM);
            return if self.joins[node] { Shape::Varying } else { shape };
        }
        if operands.iter().all(|&operand| self.shape(operand).is_uniform()) {
            return Shape::UNIFORM;
        }
        let steps: Option<Vec<_>> = operands.iter().map(|&o| self.shape(o).linear()).collect();
        let (Scope::Vector(width), Some(steps)) = (scope, steps) else { return Shape::Varying };
        shape::step(instruction, &steps, width, layout).map_or(Shape::Varying, Shape::Linear)
    }

    /// Records that items may go different ways at `branch`. Each way gets a label, which flows
    /// forward until all ways meet. A node that two labels reach is a join, and starts a new one.
    fn part_at(&mut self, branch: Node, flow: &Flow) {
        if std::mem::replace(&mut self.parts[branch], true) {
            return;
        }
        let meeting = flow.meeting(branch);
        let mut labels = HashMap::new();
        for node in branch..meeting {
            let label = labels.get(&node).copied();
            if label.is_none() && node != branch {
                continue;
            }
            self.partial[node] |= node != branch;
            for &to in flow.successors(node) {
                let (new, seen) = (label.unwrap_or(to), labels.get(&to).copied());
                let joined = seen.is_some_and(|seen| seen != new);
                self.joins[to] |= joined;
                labels.insert(to, if joined { to } else { new });
            }
        }
        let left = flow.loops_around(branch).find(|around| around.end != branch);
        if let Some(left) = left.filter(|left| meeting > left.end) {
            self.partial[left.header..=left.end].fill(true);
            flow.successors(left.end).iter().for_each(|&exit| self.joins[exit] = true);
            self.part_at(left.end, flow);
        }
    }
}

/// The shape of an instruction that does not follow from its operands.
fn source(instruction: Value, scope: Scope) -> Option<Shape> {
    let in_group = scope == Scope::Group;
    let counter = if in_group { Shape::Varying } else { Shape::counting(1) };
    match instruction.opcode()? {
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(Shape::Varying),
        Opcode::LLVMAlloca if in_group => Some(Shape::Varying),
        Opcode::LLVMLoad if in_group && (instruction.is_volatile() || instruction.is_atomic()) => {
            Some(Shape::Varying)
        }
        Opcode::LLVMCall => match (Primitive::called_by(instruction), Hook::called_by(instruction))
        {
            (Some(Primitive::LocalId(0) | Primitive::GlobalId(0)), _)
            | (_, Some(Hook::Lane | Hook::ShortGlobalId)) => Some(counter),
            (Some(Primitive::LocalId(_) | Primitive::GlobalId(_)), _)
            | (_, Some(Hook::Frame | Hook::LiveLanes)) => in_group.then_some(Shape::Varying),
            (Some(Primitive::AllBelow), _) => (!in_group).then_some(Shape::UNIFORM),
            (Some(primitive), _) => primitive.is_nested().then_some(Shape::Varying),
            // Copying or filling the same bytes again changes nothing.
            _ if instruction.callee().is_intrinsic() => None,
            _ => instruction.has_side_effects().then_some(Shape::Varying),
        },
        _ => None,
    }
}
