//! Sorts the call graph topologically, by depth-first search, and rejects recursion.

use std::collections::HashMap;

use crate::ir::Value;
use crate::portable::source_name;
use crate::{Error, Result};

/// The defined functions that some roots reach. It has no cycle.
pub struct CallGraph {
    /// Each function comes after all that it calls.
    pub callees_first: Vec<Value>,
    /// Whether each function met so far is finished.
    visited: HashMap<Value, bool>,
}

impl CallGraph {
    /// Fails on recursion, which OpenCL C forbids.
    pub fn new(roots: &[Value]) -> Result<Self> {
        let mut graph = Self { callees_first: Vec::new(), visited: HashMap::new() };
        roots.iter().try_for_each(|&root| graph.visit(root))?;
        Ok(graph)
    }

    fn visit(&mut self, function: Value) -> Result<()> {
        match self.visited.get(&function) {
            Some(true) => return Ok(()),
            Some(false) => {
                return Err(Error::new(format!(
                    "`{}` is recursive, which OpenCL C does not allow",
                    source_name(&function.name())
                )));
            }
            None => self.visited.insert(function, false),
        };
        for callee in function.instructions().into_iter().filter_map(Value::called_function) {
            if !callee.is_declaration() {
                self.visit(callee)?;
            }
        }
        self.visited.insert(function, true);
        self.callees_first.push(function);
        Ok(())
    }
}
