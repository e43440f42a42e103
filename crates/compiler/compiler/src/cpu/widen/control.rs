//! Predication: emits a function's blocks in their [linearised](super::linearise) order, under
//! masks. Part of the widener, which emits SIMD code with one work-item in each lane.
//!
//! Masks and phi nodes are kept in stack variables, which `mem2reg` later turns into SSA form. An
//! edge adds its lanes to the mask of its target, and blends their values into the target's phis. A
//! node's variables are cleared by its dominator, which runs once before all such edges. A *node*
//! is a block, the end of a loop, or the function's one exit.
//!
//! A value of the scalar code has several *forms*: `First` is its first lane as a scalar, and
//! `Vector` all its lanes. `IsSpeculationRight` is the run-time test of a stride between lanes that
//! is only likely. A `NodePlan` names the node whose mask a node shares, where to go if no lane has
//! come, and where to go next.

use std::collections::HashMap;

use super::linearise::{NodePlan, linearise};
use super::{Form, Widener};
use crate::cpu::analysis::{Cfg, Node, prefix_side};
use crate::cpu::build::{Variable, continue_if, new_block};
use crate::ir::{Block, Type, Value};

/// Emits the whole function.
pub fn emit(widener: &mut Widener, cfg: &Cfg) {
    let control = Control::new(widener, cfg);
    widener.builder.jump(control.blocks[0]);
    for node in cfg.nodes() {
        widener.builder.move_to_end(control.blocks[node]);
        control.enter(widener, node);
        match (cfg.block(node), cfg.loop_at(node)) {
            (Some(block), _) => control.body(widener, node, block),
            (None, Some(ended)) => {
                if control.plans[ended.header].mask == ended.header {
                    control.arrivals[ended.header].set(&widener.builder, widener.active());
                }
                widener.builder.jump(control.blocks[ended.header]);
            }
            (None, None) => widener.finish(),
        }
    }
}

struct Control<'a> {
    cfg: &'a Cfg,
    plans: Vec<NodePlan>,
    blocks: Vec<Block>,
    children: Vec<Vec<Node>>,
    /// For a node with a mask of its own, the lanes that have come to it. For any other, whether
    /// any have.
    arrivals: Vec<Variable>,
    phis: HashMap<Value, Vec<(Form, Variable)>>,
    entry_mask: Option<Value>,
}

impl<'a> Control<'a> {
    fn new(widener: &Widener, cfg: &'a Cfg) -> Self {
        let (builder, plans) = (&widener.builder, linearise(cfg, widener.divergence));
        let mut children = vec![Vec::new(); plans.len()];
        cfg.nodes().skip(1).for_each(|node| children[cfg.dominator(node)].push(node));
        let arrival = |node: Node| {
            let ty = if plans[node].mask == node { widener.mask_type() } else { Type::bool() };
            Variable::new(builder, ty)
        };
        let variables = |phi: Value| {
            let variable = |form| (form, Variable::new(builder, widener.form_type(phi.ty(), form)));
            let forms = Form::kept(widener.divergence.shape(phi), phi.ty());
            (phi, forms.into_iter().map(variable).collect())
        };
        let phis = cfg.nodes().filter_map(|node| cfg.block(node)).flat_map(Block::phis);
        Self {
            cfg,
            blocks: cfg.nodes().map(|_| new_block(builder)).collect(),
            children,
            arrivals: cfg.nodes().map(arrival).collect(),
            phis: phis.map(variables).collect(),
            entry_mask: widener.mask,
            plans,
        }
    }

    /// Sets the mask, and skips the node if it is empty.
    fn enter(&self, widener: &mut Widener, node: Node) {
        let (builder, plan) = (&widener.builder, &self.plans[node]);
        if let Some(skip) = plan.skip {
            let arrived = self.arrivals[node].get(builder);
            let any = match self.first_lane_arrives(widener, node) {
                Some(arrives) => arrives,
                None if plan.mask == node => widener.any(arrived),
                None => arrived,
            };
            let branch = continue_if(builder, any, self.blocks[skip]);
            if let Some(weights) = self.weights_into(node) {
                branch.set_metadata("prof", weights);
            }
        }
        widener.mask = match plan.mask {
            0 => self.entry_mask,
            owner => Some(self.arrivals[owner].get(builder)),
        };
    }

    /// The odds that the source gives for coming to `node`. They keep a rare path, and the spills
    /// that it needs, out of the usual one.
    fn weights_into(&self, node: Node) -> Option<Value> {
        let &[from] = self.cfg.predecessors(node) else { return None };
        let branch = self.cfg.block(from)?.terminator().filter(|it| it.successors().len() == 2)?;
        let weights = branch.metadata("prof")?.operands();
        let &[.., mut taken, mut other] = &weights[..] else { return None };
        if self.cfg.successors(from)[0] != node {
            (taken, other) = (other, taken);
        }
        Some(Value::node(&[Value::text("branch_weights"), taken, other]))
    }

    /// Whether the first lane comes to `node`. It is `None` unless other lanes can come only if the
    /// first does.
    fn first_lane_arrives(&self, widener: &Widener, node: Node) -> Option<Value> {
        fn in_first_lane(widener: &Widener, value: Value) -> Value {
            if widener.divergence.shape(value).linear().is_some() {
                return widener.first(value);
            }
            widener.scalar_copy(value, |operand| in_first_lane(widener, operand))
        }
        let &[from] = self.cfg.predecessors(node) else { return None };
        let branch = self.cfg.block(from).filter(|_| self.plans[from].mask == 0)?.terminator()?;
        let side = prefix_side(branch, &|value| widener.is_uniform(value))
            .filter(|&side| self.cfg.successors(from)[side] == node)?;
        let condition = in_first_lane(widener, branch.condition()?);
        Some(if side == 0 { condition } else { widener.builder.not(condition) })
    }

    /// Emits the instructions of `block`, and clears the masks and phis of the nodes that it
    /// dominates.
    fn body(&self, widener: &mut Widener, node: Node, block: Block) {
        let phis = block.phis();
        for &phi in &phis {
            for &(form, variable) in &self.phis[&phi] {
                widener.forms.insert((phi, form), variable.get(&widener.builder));
            }
        }
        let mut instructions = block.instructions();
        let terminator = instructions.pop().expect("a block has a terminator");
        instructions[phis.len()..].iter().for_each(|&found| widener.instruction(found));

        let builder = &widener.builder;
        builder.locate_at(terminator);
        for &child in &self.children[node] {
            self.arrivals[child].set(builder, self.arrivals[child].ty().zero());
            for phi in self.cfg.block(child).map(Block::phis).unwrap_or_default() {
                self.phis[&phi].iter().for_each(|(_, held)| held.set(builder, held.ty().poison()));
            }
        }
        self.leave(widener, node, terminator);
    }

    /// Emits the terminator of `node`. A divergent branch sends lanes along both edges, and a
    /// uniform one stays a branch.
    fn leave(&self, widener: &Widener, node: Node, terminator: Value) {
        let (builder, next) = (&widener.builder, &self.plans[node].next);
        let Some(condition) = terminator.condition() else {
            widener.keep_result(terminator);
            self.take_edge(widener, node, 0, widener.mask);
            builder.jump(self.blocks[next[0]]);
            return;
        };
        if widener.divergence.is_divergent(node) {
            let condition = widener.vector(condition);
            for (side, taken) in [condition, builder.not(condition)].into_iter().enumerate() {
                self.take_edge(widener, node, side, Some(widener.active_where(taken)));
            }
            builder.jump(self.blocks[next[0]]);
            return;
        }
        let sides: Vec<_> = next.iter().map(|_| new_block(builder)).collect();
        let branch = builder.insert(terminator.copy());
        branch.set_operand(0, widener.first(condition));
        for (side, &block) in sides.iter().enumerate() {
            branch.set_successor(side, block);
            builder.move_to_end(block);
            self.take_edge(widener, node, side, widener.mask);
            builder.jump(self.blocks[next[side]]);
        }
    }

    /// Sends `lanes`, or all, along one edge.
    fn take_edge(&self, widener: &Widener, from: Node, side: usize, lanes: Option<Value>) {
        let (builder, to) = (&widener.builder, self.cfg.successors(from)[side]);
        let arrivals = self.arrivals[to];
        let arrived = match lanes {
            Some(lanes) if self.plans[to].mask == to => builder.or(arrivals.get(builder), lanes),
            _ => arrivals.ty().all_ones(),
        };
        arrivals.set(builder, arrived);

        let block = self.cfg.block(from).expect("edges are taken from blocks");
        // Lanes that do not go round a loop have left it, so its header needs no blending.
        let blended =
            lanes.filter(|_| widener.divergence.is_join(to) && self.cfg.block(to).is_some());
        for phi in block.successors().get(side).map(|to| to.phis()).unwrap_or_default() {
            let edge = phi.incoming().into_iter().find(|edge| edge.1 == block);
            let (value, _) = edge.expect("a phi has a value for each edge");
            for &(form, variable) in &self.phis[&phi] {
                let new = widener.form(value, form);
                let blend = |lanes| widener.blend(lanes, new, variable.get(builder));
                variable.set(builder, blended.map_or(new, blend));
            }
        }
    }
}
