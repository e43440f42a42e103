//! *Markers*: calls of undefined functions that keep an argument of a built-in function in sight
//! while that function is inlined. They are erased once they have been read.

use crate::ir::{Builder, Module, Type, Value};

/// What a marker's operand is.
#[derive(Clone, Copy, Debug)]
pub enum Marker {
    /// The flags of the barrier that follows.
    Fences,
    /// A value that a reduction over several work-items takes in.
    Reduced,
}

impl Marker {
    /// Adds the markers of each kind, before any inlining.
    pub fn add_all(module: &Module) {
        for function in module.functions() {
            let Some(marker) = Self::for_built_in(&function.name()) else { continue };
            for call in function.calls() {
                // Each type of operand needs a function of its own.
                let name = format!("{}{}", marker.prefix(), function.name());
                let ty = Type::void().function(&[call.operand(0).ty()]);
                Builder::before(call).call(module.declare(&name, ty), &[call.operand(0)]);
            }
        }
    }

    /// Each marker of this kind in `function`.
    pub fn all_in(self, function: Value) -> Vec<Value> {
        let (prefix, mut calls) = (self.prefix(), function.instructions());
        calls
            .retain(|call| call.called_function().is_some_and(|it| it.name().starts_with(&prefix)));
        calls
    }

    fn for_built_in(mangled: &str) -> Option<Self> {
        let rest = mangled.strip_prefix("_Z")?;
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let name = name.get(..rest[..rest.len() - name.len()].parse().ok()?)?;
        match name {
            "barrier" | "work_group_barrier" => Some(Self::Fences),
            "work_group_reduce_add" | "work_group_reduce_min" | "work_group_reduce_max" => {
                Some(Self::Reduced)
            }
            _ => None,
        }
    }

    fn prefix(self) -> String {
        format!("sluice.marker.{self:?}.")
    }
}
