//! Runs statements for a work-group in lockstep, by masked execution. A work-item that branches
//! away or jumps becomes inactive, and is made active again when the walk of the syntax tree
//! reaches its target.
//!
//! `Machine` is the interpreter's state. `items.active` is the mask, as a list of work-items, and
//! `resume` adds to it. The `frame` of the current call lists those that wait after a `break`, a
//! `continue` or a `goto`, in `broken`, `continued` and `jumped`. Variables are on a stack in
//! `memory`, whose height is `top`.

use std::mem::{replace, take};

use super::Machine;
use crate::syntax::{Expression, Loop, Statement};

impl<'a> Machine<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Label(label) => {
                self.items.resume(self.frame.jumped.remove(label.as_str()).unwrap_or_default());
            }
            Statement::Declaration(variables) => variables.iter().for_each(|it| self.declare(it)),
            _ if self.items.active.is_empty() => {}
            Statement::Expression(expression) => drop(self.value(expression)),
            Statement::Block(statements) => self.block(statements),
            Statement::If(test, then, otherwise) => {
                let failed = self.keep_where(test);
                self.statement(then);
                let done = replace(&mut self.items.active, failed);
                otherwise.iter().for_each(|otherwise| self.statement(otherwise));
                self.items.resume(done);
            }
            Statement::Loop(repeated) => self.breakable(|machine| machine.repeat(repeated)),
            Statement::Switch(selector, body) => {
                self.breakable(|machine| machine.switch(selector, body));
            }
            Statement::Case(_) => panic!("a `case` is not directly in its `switch`"),
            Statement::Goto(label) => {
                self.frame.jumped.entry(label).or_default().append(&mut self.items.active);
            }
            Statement::Break => self.frame.broken.append(&mut self.items.active),
            Statement::Continue => self.frame.continued.append(&mut self.items.active),
            Statement::Return(result) => {
                if let Some(result) = result {
                    let value = self.value(result);
                    let value = self.items.convert(value, &self.frame.result.ty);
                    for &item in &self.items.active {
                        for at in 0..value.length {
                            self.frame.result.set(item, at, value.get(item, at));
                        }
                    }
                }
                self.items.active.clear();
            }
        }
    }

    /// Keeps active the work-items for which `test` holds, and returns the others.
    pub(super) fn keep_where(&mut self, test: &'a Expression) -> Vec<usize> {
        let test = self.value(test);
        self.items.keep(|item| test.holds(item))
    }

    fn block(&mut self, statements: &'a [Statement]) {
        let (names, top) = (self.frame.variables.len(), self.memory.top());
        statements.iter().for_each(|statement| self.statement(statement));
        self.frame.variables.truncate(names);
        self.memory.free_from(top);
    }

    fn breakable(&mut self, run: impl FnOnce(&mut Self)) {
        let outer = take(&mut self.frame.broken);
        run(self);
        self.items.resume(replace(&mut self.frame.broken, outer));
    }

    fn repeat(&mut self, Loop { tests_first, test, step, body }: &'a Loop) {
        let (outer, mut is_tested) = (take(&mut self.frame.continued), *tests_first);
        while !self.items.active.is_empty() {
            if is_tested && let Some(test) = test {
                let failed = self.keep_where(test);
                self.frame.broken.extend(failed);
            }
            is_tested = true;
            self.statement(body);
            self.items.resume(take(&mut self.frame.continued));
            step.iter().for_each(|step| drop(self.value(step)));
        }
        self.frame.continued = outer;
    }

    fn switch(&mut self, selector: &'a Expression, body: &'a [Statement]) {
        let selector = self.value(selector);
        let case_of = |item| {
            let wanted = Some(selector.get(item, 0));
            let is_it = |it: &Statement| matches!(it, Statement::Case(case) if *case == wanted);
            if body.iter().any(is_it) { wanted } else { None }
        };
        let mut waiting = take(&mut self.items.active);
        for statement in body {
            if let Statement::Case(case) = statement {
                self.items.resume(waiting.extract_if(.., |it| case_of(*it) == *case).collect());
            } else {
                self.statement(statement);
            }
        }
        self.items.resume(waiting);
    }
}
