//! Emits the blocks along the [route](super::route), with masks and phis as variables.
//!
//! An edge adds its lanes to the mask of its target, and blends their values into the target's
//! phis. A node's variables are cleared by its parent, which runs once before all such edges.

use std::collections::HashMap;

use super::route::{Stop, route};
use super::{Form, Widener};
use crate::cpu::analysis::{Flow, Node, leading_side};
use crate::cpu::build::{Variable, continue_if, new_block};
use crate::ir::{Block, Type, Value};

/// Emits the whole function.
pub fn emit(widener: &mut Widener, flow: &Flow) {
    let control = Control::new(widener, flow);
    widener.builder.jump(control.blocks[0]);
    for node in flow.nodes() {
        widener.builder.move_to_end(control.blocks[node]);
        control.enter(widener, node);
        match (flow.block(node), flow.loop_at(node)) {
            (Some(block), _) => control.body(widener, node, block),
            (None, Some(ended)) => {
                if control.stops[ended.header].mask == ended.header {
                    control.arrivals[ended.header].set(&widener.builder, widener.active());
                }
                widener.builder.jump(control.blocks[ended.header]);
            }
            (None, None) => _ = widener.builder.ret_void(),
        }
    }
}

struct Control<'a> {
    flow: &'a Flow,
    stops: Vec<Stop>,
    blocks: Vec<Block>,
    children: Vec<Vec<Node>>,
    /// The lanes that have come to a node with a mask of its own, and else whether any have.
    arrivals: Vec<Variable>,
    phis: HashMap<Value, Vec<(Form, Variable)>>,
    entry_mask: Option<Value>,
}

impl<'a> Control<'a> {
    fn new(widener: &Widener, flow: &'a Flow) -> Self {
        let (builder, stops) = (&widener.builder, route(flow, widener.spread));
        let mut children = vec![Vec::new(); stops.len()];
        flow.nodes().skip(1).for_each(|node| children[flow.parent(node)].push(node));
        let arrival = |node: Node| {
            let ty = if stops[node].mask == node { widener.mask_type() } else { Type::bool() };
            Variable::new(builder, ty)
        };
        let variables = |phi: Value| {
            let variable = |form| (form, Variable::new(builder, widener.form_type(phi.ty(), form)));
            let forms = Form::kept(widener.spread.shape(phi), phi.ty());
            (phi, forms.into_iter().map(variable).collect())
        };
        let phis = flow.nodes().filter_map(|node| flow.block(node)).flat_map(Block::phis);
        Self {
            flow,
            blocks: flow.nodes().map(|_| new_block(builder)).collect(),
            children,
            arrivals: flow.nodes().map(arrival).collect(),
            phis: phis.map(variables).collect(),
            entry_mask: widener.mask,
            stops,
        }
    }

    /// Sets the mask, and skips the node if it is empty.
    fn enter(&self, widener: &mut Widener, node: Node) {
        let (builder, stop) = (&widener.builder, &self.stops[node]);
        if let Some(skip) = stop.skip {
            let arrived = self.arrivals[node].get(builder);
            let any = match self.first_lane_arrives(widener, node) {
                Some(arrives) => arrives,
                None if stop.mask == node => widener.any(arrived),
                None => arrived,
            };
            continue_if(builder, any, self.blocks[skip]);
        }
        widener.mask = match stop.mask {
            0 => self.entry_mask,
            owner => Some(self.arrivals[owner].get(builder)),
        };
    }

    /// If no lane comes to `node` without the first, whether that one does.
    fn first_lane_arrives(&self, widener: &Widener, node: Node) -> Option<Value> {
        fn in_first_lane(widener: &Widener, value: Value) -> Value {
            if widener.spread.shape(value).linear().is_some() {
                return widener.first(value);
            }
            widener.scalar_copy(value, |operand| in_first_lane(widener, operand))
        }
        let &[from] = self.flow.predecessors(node) else { return None };
        let branch = self.flow.block(from).filter(|_| self.stops[from].mask == 0)?.terminator()?;
        let side = leading_side(branch, &|value| widener.is_uniform(value))
            .filter(|&side| self.flow.successors(from)[side] == node)?;
        let condition = in_first_lane(widener, branch.condition()?);
        Some(if side == 0 { condition } else { widener.builder.not(condition) })
    }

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
            for phi in self.flow.block(child).map(Block::phis).unwrap_or_default() {
                self.phis[&phi].iter().for_each(|(_, held)| held.set(builder, held.ty().poison()));
            }
        }
        self.leave(widener, node, terminator);
    }

    fn leave(&self, widener: &Widener, node: Node, terminator: Value) {
        let (builder, next) = (&widener.builder, &self.stops[node].next);
        let Some(condition) = terminator.condition() else {
            self.take_edge(widener, node, 0, widener.mask);
            builder.jump(self.blocks[next[0]]);
            return;
        };
        if widener.spread.parts(node) {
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
        let (builder, to) = (&widener.builder, self.flow.successors(from)[side]);
        let arrivals = self.arrivals[to];
        let arrived = match lanes {
            Some(lanes) if self.stops[to].mask == to => builder.or(arrivals.get(builder), lanes),
            _ => arrivals.ty().all_ones(),
        };
        arrivals.set(builder, arrived);

        let block = self.flow.block(from).expect("edges are taken from blocks");
        // Lanes that do not go round a loop have left it, so its header needs no blending.
        let blended = lanes.filter(|_| widener.spread.joins(to) && self.flow.block(to).is_some());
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
