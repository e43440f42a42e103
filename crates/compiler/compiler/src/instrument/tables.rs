//! Numbers the source locations (*sites*) and the arguments and variables (*objects*) that the
//! reports of `sluice check` name. Instrumented code passes only the numbers to the device, which
//! gets these tables with the program.
//!
//! A kernel that `is_block` is an OpenCL C block, the closure that `enqueue_kernel` launches. The
//! object numbers up to `SVM_OBJECT` are reserved for null, unknown memory and shared virtual
//! memory.

use std::collections::HashMap;

use sluice_abi::checks::{Mode, Object, ObjectKind, SVM_OBJECT, Site};
use sluice_abi::place::Place;
use sluice_abi::program::{ArgumentKind, Kernel};

use crate::LoweredKernel;
use crate::clang::SOURCE;
use crate::ir::{Layout, Location, Value};

/// The sites and objects of one program.
pub struct Tables {
    sites: HashMap<Site, u64>,
    objects: Vec<Object>,
    /// What reports call the kernel that is being worked on.
    function: String,
}

impl Default for Tables {
    fn default() -> Self {
        let unnamed = Object { name: String::new(), kind: ObjectKind::Buffer, element_bytes: 0 };
        let objects = vec![unnamed; SVM_OBJECT as usize + 1];
        Self { sites: HashMap::new(), objects, function: String::new() }
    }
}

impl Tables {
    /// Makes later sites belong to `kernel`.
    pub fn enter(&mut self, kernel: &Kernel) {
        self.function = kernel.source_name();
    }

    /// The number of the place of `instruction`, as `i64`.
    pub fn site(&mut self, instruction: Value, mode: Mode) -> Value {
        let nowhere = Place { function: self.function.clone(), ..Place::default() };
        let place =
            |Location { file, line, column }| Place { file, line, column, ..nowhere.clone() };
        let mut places: Vec<_> = instruction.locations().into_iter().map(place).collect();
        if places.is_empty() {
            places.push(Place { file: SOURCE.into(), ..nowhere });
        }
        let next = self.sites.len() as u64;
        Value::u64(*self.sites.entry(Site { places, mode }).or_insert(next))
    }

    /// The same number, as `u32`.
    pub fn site_number(&mut self, instruction: Value, mode: Mode) -> u32 {
        self.site(instruction, mode).as_uint().expect("a site is constant") as u32
    }

    /// Adds a kernel's arguments, or a block's `local` parameters. Returns the first one's number.
    pub fn add_parameters(&mut self, LoweredKernel { item, kernel }: &LoweredKernel) -> u64 {
        let first = self.objects.len() as u64;
        for argument in &kernel.arguments {
            let is_local = argument.kind == ArgumentKind::Local;
            self.objects.push(Object {
                name: argument.name.clone(),
                kind: if is_local { ObjectKind::LocalArgument } else { ObjectKind::Buffer },
                element_bytes: element_bytes(&argument.type_name).unwrap_or(0),
            });
        }
        if kernel.is_block {
            // The work-item's function calls the kernel that Clang made from the block, which calls
            // the block itself.
            let block = last_callee(last_callee(*item));
            self.objects.extend(block.parameters().iter().skip(1).map(|parameter| Object {
                name: parameter.name(),
                kind: ObjectKind::LocalArgument,
                element_bytes: 0,
            }));
        }
        first
    }

    /// Adds a variable or a private array. Returns its number and its size.
    pub fn add_variable(&mut self, variable: Value, layout: Layout) -> (u64, u64) {
        // LLVM's names are such as `tile.i` in a function, and `kernel.tile.1` in a module.
        let symbol = variable.name();
        let mut words = symbol.split('.').filter(|word| word.parse::<u64>().is_err());
        let (name, ty) = match variable.is_variable() {
            true => (words.next_back(), variable.value_type()),
            false => (symbol.split('.').next(), variable.allocated_type()),
        };
        let is_flat = ty.is_array() && !ty.element().is_array();
        self.objects.push(Object {
            name: name.unwrap_or_default().into(),
            kind: ObjectKind::Variable,
            element_bytes: if is_flat { layout.size(ty.element()) } else { 0 },
        });
        (self.objects.len() as u64 - 1, layout.size(ty))
    }

    pub fn finish(self) -> (Vec<Site>, Vec<Object>) {
        let mut sites: Vec<_> = self.sites.into_iter().collect();
        sites.sort_by_key(|&(_, number)| number);
        (sites.into_iter().map(|(site, _)| site).collect(), self.objects)
    }
}

fn last_callee(function: Value) -> Value {
    let mut callees = function.instructions().into_iter().filter_map(Value::called_function);
    callees.rfind(|callee| !callee.is_declaration()).unwrap_or(function)
}

/// The size of what a pointer type such as `float4*` points at, if that is built in.
fn element_bytes(type_name: &str) -> Option<u64> {
    let pointee = type_name.strip_suffix('*')?;
    let scalar = pointee.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = pointee[scalar.len()..].parse::<u8>().map_or(1, u64::from).next_power_of_two();
    let bytes = match scalar.trim_start_matches("atomic_").trim_start_matches('u') {
        "char" => 1,
        "short" | "half" => 2,
        "int" | "float" => 4,
        "long" | "double" => 8,
        _ => return None,
    };
    Some(bytes * lanes)
}
