//! Divergence analysis: which values and branches differ between work-items.
//!
//! It is an optimistic data-flow analysis over [shapes](Shape): uniform, linear with a stride, or
//! varying. Divergence starts at the work-item's ids and at atomics, and spreads along data
//! dependences. A divergent branch also makes the phi nodes vary where its paths join again, which
//! is called sync dependence. Those joins are found by propagating labels as far as the branch's
//! post-dominator, as LLVM's uniformity analysis does.
//!
//! A shape describes only the work-items that compute the value together. So a loop counter is
//! uniform inside a loop that they leave at different times, and it is the phi at the exit that
//! varies. The function must be in loop-closed SSA form, so that there is such a phi.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it. A *placeholder* is the same for a
//! value that a later stage of this back end supplies.
//!
//! A *node* of the control-flow graph is a basic block, the one exit, or a loop's `end`, which
//! stands for its back edge. A loop's nodes are numbered from its `header` to its `end`. An
//! *exchange* is a primitive that a sub-group's lanes call together, such as a ballot or a shuffle.
//! A *nested* primitive is one for device-side enqueue.
//!
//! The placeholders `Lane` and `ShortGlobalId` are the work-item's position in its vector and its
//! 32-bit global id. `Frame` is the vector's scratch memory, and `LiveLanes` the number of
//! work-items in it. The primitive `AllBelow` is a bounds test with one answer for a whole vector.

use std::collections::HashMap;

use super::{Cfg, Linear, Node, Pattern, Shape, pattern, shape};
use crate::Primitive;
use crate::cpu::placeholder::Placeholder;
use crate::ir::{AtomicOp, Layout, Opcode, Value};

/// Which work-items are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This many neighbours in dimension 0, which run in step.
    Vector(u32),
    /// A whole group, whose work-items run one after another between barriers.
    Group,
}

/// The result of the analysis.
#[derive(Debug)]
pub struct Divergence {
    shapes: HashMap<Value, Shape>,
    /// Divergent branches, and the ends of divergent loops.
    divergent: Vec<bool>,
    /// Nodes that work-items may enter by different edges, or at different times.
    joins: Vec<bool>,
    /// Nodes that some work-items may reach without the others.
    under_divergent_control: Vec<bool>,
    patterns: HashMap<Value, Pattern>,
}

impl Divergence {
    /// Starts from everything being uniform, and weakens that until it holds.
    pub fn of(cfg: &Cfg, scope: Scope, layout: Layout) -> Self {
        Self::with_parameters(cfg, scope, layout, HashMap::new())
    }

    /// The same, for a function whose parameters have these `shapes`. Any other is uniform.
    pub fn with_parameters(
        cfg: &Cfg,
        scope: Scope,
        layout: Layout,
        shapes: HashMap<Value, Shape>,
    ) -> Self {
        let nowhere = vec![false; cfg.nodes().len()];
        let mut divergence = Self {
            shapes,
            divergent: nowhere.clone(),
            joins: nowhere.clone(),
            under_divergent_control: nowhere,
            patterns: HashMap::new(),
        };
        let instructions: Vec<_> = cfg.instructions().collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(node, instruction) in &instructions {
                let old = divergence.shapes.get(&instruction).copied();
                if old == Some(Shape::Varying) {
                    continue;
                }
                let found = divergence.evaluate(instruction, node, scope, layout);
                let new = old.map_or(found, |old| old.join(found));
                divergence.shapes.insert(instruction, new);
                changed |= old != Some(new);
                if !new.is_uniform() && instruction.condition().is_some() {
                    divergence.propagate_divergence(node, cfg);
                }
            }
        }
        if let Scope::Vector(width @ 2..) = scope {
            divergence.patterns = pattern::predict(cfg, &|it| divergence.shape(it), width, layout);
        }
        divergence
    }

    /// How a varying address is likely to be spread over the lanes.
    pub fn pattern(&self, address: Value) -> Option<&Pattern> {
        self.patterns.get(&address)
    }

    /// The bytes from one lane's address to the next, whether that is certain or only likely.
    pub fn likely_stride(&self, address: Value) -> Option<i64> {
        let stride = self.shape(address).linear().map(|linear| linear.stride);
        stride.or_else(|| self.pattern(address)?.stride())
    }

    /// The shape of any value. That of an instruction with no result describes its operands, and
    /// one that was added after the analysis may have any.
    pub fn shape(&self, value: Value) -> Shape {
        let unknown = if value.is_instruction() { Shape::Varying } else { Shape::UNIFORM };
        self.shapes.get(&value).copied().unwrap_or(unknown)
    }

    /// Whether the work-items at a node may go different ways, or, at the end of a loop, leave it
    /// in different iterations.
    pub fn is_divergent(&self, node: Node) -> bool {
        self.divergent[node]
    }

    /// Whether work-items may enter a node by different edges, or at different times.
    pub fn is_join(&self, node: Node) -> bool {
        self.joins[node]
    }

    /// Whether some work-items may reach a node without the others.
    pub fn is_under_divergent_control(&self, node: Node) -> bool {
        self.under_divergent_control[node]
    }

    fn evaluate(&self, instruction: Value, node: Node, scope: Scope, layout: Layout) -> Shape {
        if scope != Scope::Group
            && let Some(stride) = ticket_stride(instruction)
            && self.shape(instruction.operand(0)).is_uniform()
        {
            return Shape::Linear(Linear { stride, no_wrap: false, is_speculative: true });
        }
        if let Some(shape) = source_of_divergence(instruction, scope) {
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

    /// Records that work-items may go different ways at `branch`. Each way gets a label, which
    /// flows forward until all ways meet. A node that two labels reach is a join, and starts a new
    /// one.
    fn propagate_divergence(&mut self, branch: Node, cfg: &Cfg) {
        if std::mem::replace(&mut self.divergent[branch], true) {
            return;
        }
        let post_dominator = cfg.post_dominator(branch);
        let mut labels = HashMap::new();
        for node in branch..post_dominator {
            let label = labels.get(&node).copied();
            if label.is_none() && node != branch {
                continue;
            }
            self.under_divergent_control[node] |= node != branch;
            for &to in cfg.successors(node) {
                let (new, seen) = (label.unwrap_or(to), labels.get(&to).copied());
                let joined = seen.is_some_and(|seen| seen != new);
                self.joins[to] |= joined;
                labels.insert(to, if joined { to } else { new });
            }
        }
        let left = cfg.enclosing_loops(branch).find(|around| around.end != branch);
        if let Some(left) = left.filter(|left| post_dominator > left.end) {
            self.under_divergent_control[left.header..=left.end].fill(true);
            cfg.successors(left.end).iter().for_each(|&exit| self.joins[exit] = true);
            self.propagate_divergence(left.end, cfg);
        }
    }
}

/// The constant by which `instruction` moves a counter, if it is an atomic whose result is used.
/// Lanes that take such tickets from one counter get them in order, so those have this stride
/// unless an idle lane lies between.
fn ticket_stride(instruction: Value) -> Option<i64> {
    let is_ticket = instruction.is(Opcode::LLVMAtomicRMW) && instruction.is_used();
    let is_sum = is_ticket && instruction.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpAdd;
    is_sum.then(|| instruction.operand(1).as_int())?.filter(|&stride| stride != 0)
}

/// The shape of an instruction that does not follow from its operands.
fn source_of_divergence(instruction: Value, scope: Scope) -> Option<Shape> {
    let in_group = scope == Scope::Group;
    let counter = if in_group { Shape::Varying } else { Shape::counting(1) };
    match instruction.opcode()? {
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(Shape::Varying),
        Opcode::LLVMAlloca if in_group => Some(Shape::Varying),
        Opcode::LLVMLoad if in_group && (instruction.is_volatile() || instruction.is_atomic()) => {
            Some(Shape::Varying)
        }
        Opcode::LLVMCall => {
            match (Primitive::called_by(instruction), Placeholder::called_by(instruction)) {
                (Some(Primitive::LocalId(0) | Primitive::GlobalId(0)), _)
                | (_, Some(Placeholder::Lane | Placeholder::ShortGlobalId)) => Some(counter),
                (Some(Primitive::LocalId(_) | Primitive::GlobalId(_)), _)
                | (_, Some(Placeholder::Frame | Placeholder::LiveLanes)) => {
                    in_group.then_some(Shape::Varying)
                }
                (Some(Primitive::AllBelow), _) => (!in_group).then_some(Shape::UNIFORM),
                (Some(primitive), _) => primitive.calls_runtime().then_some(Shape::Varying),
                // Copying or filling the same bytes again changes nothing.
                _ if instruction.callee().is_intrinsic() => None,
                _ => instruction.has_side_effects().then_some(Shape::Varying),
            }
        }
        _ => None,
    }
}
