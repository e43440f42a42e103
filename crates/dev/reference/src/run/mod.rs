//! A tree-walking interpreter for one work-group, whose work-items run in lockstep. Where their
//! control flow diverges, each path runs in turn under an execution mask: the set of active
//! work-items. This file has calls, scopes and variables.
//!
//! Each variable is an *object*: a block of `Memory`, known by its index, with a copy for each
//! work-item unless it is shared by the group. Objects form a stack, whose height is `top`. A
//! `Value` holds a value for each work-item, and a `Place` is an lvalue, with an address for each.

mod expression;
mod place;
mod statement;

use std::collections::HashMap;
use std::mem::replace;

use self::place::Place;
use crate::group::Group;
use crate::launch::Argument;
use crate::memory::{self, Memory, UNDEFINED};
use crate::syntax::{Function, Initialiser, Program, Variable};
use crate::types::Type;
use crate::value::{Items, Value};

struct Machine<'a> {
    program: &'a Program,
    group: Group,
    arguments: &'a [Argument],
    memory: &'a mut Memory,
    items: Items,
    /// The variables at program scope, each with its object.
    constants: Vec<(&'a Variable, usize)>,
    frame: Frame<'a>,
}

/// The state of one call of a function.
struct Frame<'a> {
    /// The variables in scope, each with its object.
    variables: Vec<(&'a Variable, usize)>,
    /// The work-items that wait at the end of the innermost loop or `switch`.
    broken: Vec<usize>,
    /// Those that wait at the end of the innermost loop's body.
    continued: Vec<usize>,
    /// Those that wait at each label.
    jumped: HashMap<&'a str, Vec<usize>>,
    result: Value,
}

impl Frame<'_> {
    fn new(items: &Items, result: &Type) -> Self {
        Self {
            variables: Vec::new(),
            broken: Vec::new(),
            continued: Vec::new(),
            jumped: HashMap::new(),
            result: items.make(result.clone(), |_, _| 0),
        }
    }
}

pub fn kernel(
    program: &Program,
    name: &str,
    group: Group,
    arguments: &[Argument],
    memory: &mut Memory,
) {
    let items = Items { count: group.items(), active: (0..group.items()).collect() };
    let (frame, top) = (Frame::new(&items, &Type::Void), memory.top());
    let mut machine =
        Machine { program, group, arguments, memory, items, constants: Vec::new(), frame };
    program.variables.iter().for_each(|variable| machine.declare(variable));
    machine.constants = std::mem::take(&mut machine.frame.variables);

    let function = &program.functions[name];
    let mut values = Vec::new();
    for (position, parameter) in function.parameters.iter().enumerate() {
        let bits = match arguments[position] {
            Argument::Word(word) => word.into(),
            Argument::Buffer { index, offset } => memory::address(index, 0) + offset as u64,
            Argument::Local(size) => {
                memory::address(machine.memory.allocate(size, 1, UNDEFINED), 0)
            }
            // The image functions look it up among the arguments.
            Argument::Image(_) => position as u64,
        };
        values.push(machine.items.make(parameter.ty.clone(), |_, _| bits));
    }
    machine.call(function, values);
    memory.free_from(top);
}

impl<'a> Machine<'a> {
    fn call(&mut self, function: &'a Function, arguments: Vec<Value>) -> Value {
        assert_eq!(arguments.len(), function.parameters.len(), "the number of arguments");
        let caller = replace(&mut self.frame, Frame::new(&self.items, &function.result));
        let (callers, top) = (self.items.active.clone(), self.memory.top());
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            self.declare(parameter);
            self.store(&self.variable(&parameter.name), argument);
        }
        self.statement(&function.body);
        assert!(self.frame.jumped.is_empty(), "a `goto` does not lead forwards and outwards");
        self.memory.free_from(top);
        self.items.active = callers;
        replace(&mut self.frame, caller).result
    }

    fn declare(&mut self, variable: &'a Variable) {
        let copies = if variable.is_shared { 1 } else { self.items.count };
        // What a list leaves out is zero.
        let is_list = matches!(variable.initialiser, Some(Initialiser::List(_)));
        let fill = if is_list { 0 } else { UNDEFINED };
        let object = self.memory.allocate(variable.ty.size(), copies, fill);
        self.frame.variables.push((variable, object));
        if let Some(initialiser) = &variable.initialiser {
            self.initialise(&self.variable(&variable.name), initialiser);
        }
    }

    fn initialise(&mut self, place: &Place, initialiser: &'a Initialiser) {
        match initialiser {
            Initialiser::Value(expression) => {
                let value = self.value(expression);
                self.store(place, value);
            }
            Initialiser::List(list) => {
                for (index, initialiser) in list.iter().enumerate() {
                    let (ty, offset) = match &place.ty {
                        Type::Array(element, _) => (&**element, index * element.size()),
                        Type::Record(fields) => (&fields[index].ty, fields[index].offset),
                        other => panic!("a list for `{other:?}`"),
                    };
                    self.initialise(&place.part(&self.items, ty, offset), initialiser);
                }
            }
        }
    }

    fn variable(&self, name: &str) -> Place {
        let mut visible = self.constants.iter().chain(&self.frame.variables);
        let found = visible.rfind(|(variable, _)| variable.name == name);
        let &(variable, object) = found.unwrap_or_else(|| panic!("`{name}` is not declared"));
        let address = |item| memory::address(object, if variable.is_shared { 0 } else { item });
        Place::new(&self.items, &variable.ty, address)
    }
}
