//! Pointer provenance for `sluice check`: which object each pointer was derived from, and its
//! offset there. An *object* is an argument, a variable or an allocation.
//!
//! As in SoftBound, a pointer's bounds are separate SSA values that follow it through offsets,
//! selects and phis. Here they are three integers, its *extent*: the offset, the object's size and
//! the object's number. They are never computed from its address, so a private array still does not
//! escape. The device passes the extents of pointer arguments after the arguments. For a pointer
//! that was read from other memory, or made from an integer, it looks one up at run time.
//!
//! An *item function* is the code of one work-item of a kernel. Its one parameter points to the
//! *argument block*, which holds all of the kernel's arguments.
//!
//! `Tables` numbers the objects, and `WATCHED` is a flag in a number that sends the object's
//! accesses to the race detector. `Call::Find` is the lookup at run time, which returns the extent
//! that address 0 would have in the object. `LocalArguments` is the start of the memory for `local`
//! arguments.

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use sluice_abi::checks::{self, NULL_OBJECT, Pointer, WATCHED};
use sluice_abi::program::Kernel;

use super::calls::{Call, at_entry};
use super::tables::Tables;
use crate::Primitive;
use crate::ir::{Builder, Module, OffsetTerm, Opcode, Type, Value, space};

/// The parts of a [`checks::Extent`], each an `i64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub offset: Value,
    pub size: Value,
    pub object: Value,
}

impl Extent {
    pub fn parts(self) -> [Value; 3] {
        [self.offset, self.size, self.object]
    }

    pub fn is_unbounded(self) -> bool {
        self.size == Value::u64(checks::Extent::UNBOUNDED.size)
    }

    fn from_parts([offset, size, object]: [Value; 3]) -> Self {
        Self { offset, size, object }
    }

    fn constant(checks::Extent { offset, size, object }: checks::Extent) -> Self {
        Self::from_parts([offset, size, object].map(Value::u64))
    }

    fn load(builder: &Builder, from: Value) -> Self {
        use checks::Extent as Stored;
        let fields =
            [offset_of!(Stored, offset), offset_of!(Stored, size), offset_of!(Stored, object)];
        Self::from_parts(fields.map(|field| {
            builder.load_invariant(Type::i64(), builder.offset(from, Value::u64(field as u64)), 8)
        }))
    }
}

/// Where a *root* comes from: a pointer that is derived from no other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// This offset in the argument block.
    Argument(u32),
    /// A private array or a variable.
    Declared,
    /// The null pointer.
    Null,
    /// Sluice's own code.
    Internal,
    /// Other memory, an integer or a call.
    Unknown,
}

impl Origin {
    /// The origin of one of the [`roots`] of a pointer in `item`.
    pub fn of(root: Value, item: Value) -> Self {
        let arguments = item.parameters()[0];
        // A `local` argument is an offset that is loaded, widened, and added to the area's start.
        let load = if is_local_argument(root) { root.operand(1).operand(0) } else { root };
        if load.is(Opcode::LLVMLoad)
            && let (base, offset) = load.operand(0).base_and_offset()
            && base == arguments
        {
            Self::Argument(offset as u32)
        } else if root.is(Opcode::LLVMAlloca) || root.is_variable() {
            Self::Declared
        } else if root.is_zero() {
            Self::Null
        } else if root.is_instruction() {
            Self::Unknown
        } else {
            Self::Internal
        }
    }
}

/// The pointers that `pointer` may be made from, and that are made from no other.
pub fn roots(pointer: Value) -> Vec<Value> {
    let (mut roots, mut seen, mut work) = (Vec::new(), HashSet::new(), vec![pointer]);
    while let Some(pointer) = work.pop() {
        if seen.insert(pointer) {
            let sources = sources(pointer);
            if sources.is_empty() {
                roots.push(pointer);
            }
            work.extend(sources);
        }
    }
    roots
}

/// The pointers that `pointer` is directly made from.
pub fn sources(pointer: Value) -> Vec<Value> {
    use Opcode::*;
    match pointer.opcode() {
        _ if is_local_argument(pointer) => Vec::new(),
        Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMFreeze) => vec![pointer.operand(0)],
        Some(LLVMSelect) => pointer.operands().split_off(1),
        Some(LLVMPHI) => pointer.operands(),
        _ => Vec::new(),
    }
}

fn is_local_argument(pointer: Value) -> bool {
    pointer.is(Opcode::LLVMGetElementPtr)
        && Primitive::called_by(pointer.operand(0)) == Some(Primitive::LocalArguments)
}

/// Computes the extents of the pointers in one item function.
pub struct ExtentBuilder<'a> {
    module: &'a Module,
    item: Value,
    /// Where the extents start in the argument block.
    table: u64,
    tables: &'a mut Tables,
    known: HashMap<Value, Extent>,
    pointers: Vec<Pointer>,
}

impl<'a> ExtentBuilder<'a> {
    pub fn new(module: &'a Module, item: Value, kernel: &Kernel, tables: &'a mut Tables) -> Self {
        let table = u64::from(kernel.argument_bytes) + size_of::<*const checks::Context>() as u64;
        Self { module, item, table, tables, known: HashMap::new(), pointers: Vec::new() }
    }

    /// The pointers in the argument block whose extents the code reads.
    pub fn into_pointers(self) -> Vec<Pointer> {
        self.pointers
    }

    /// Emits the code for the extent of `pointer`. The result dominates every use of `pointer`.
    pub fn extent(&mut self, pointer: Value) -> Extent {
        if let Some(&known) = self.known.get(&pointer) {
            return known;
        }
        let extent = match sources(pointer)[..] {
            [] => self.of_root(pointer),
            _ if pointer.is(Opcode::LLVMPHI) => self.of_phi(pointer),
            [then, otherwise] => {
                let [then, otherwise] = [then, otherwise].map(|side| self.extent(side).parts());
                let (builder, condition) = (Builder::before(pointer), pointer.operand(0));
                let choose = |part| builder.select(condition, then[part], otherwise[part]);
                Extent::from_parts(std::array::from_fn(choose))
            }
            [base, ..] if pointer.is(Opcode::LLVMGetElementPtr) => {
                let base = self.extent(base);
                Extent { offset: self.advance(base.offset, pointer), ..base }
            }
            [same, ..] => self.extent(same),
        };
        self.known.insert(pointer, extent);
        extent
    }

    fn of_phi(&mut self, phi: Value) -> Extent {
        let builder = Builder::before(phi);
        let parts = [(); 3].map(|()| builder.phi(Type::i64()));
        self.known.insert(phi, Extent::from_parts(parts));
        for (value, block) in phi.incoming() {
            let incoming = self.extent(value).parts();
            parts.into_iter().zip(incoming).for_each(|(phi, part)| phi.add_incoming(part, block));
        }
        Extent::from_parts(parts)
    }

    /// Adds to `offset` what a `getelementptr` adds to its base.
    fn advance(&self, mut offset: Value, gep: Value) -> Value {
        let builder = if gep.is_instruction() { Builder::before(gep) } else { at_entry(self.item) };
        for term in self.module.layout().offset_terms(gep) {
            let bytes = match term {
                OffsetTerm::Field(start) => Value::u64(start),
                OffsetTerm::Scaled(index, size) => {
                    builder.mul(builder.resize(index, Type::i64(), true), Value::u64(size))
                }
            };
            offset = builder.add(offset, bytes);
        }
        offset
    }

    fn of_root(&mut self, root: Value) -> Extent {
        let is_global = root.ty().address_space() == space::GLOBAL;
        let whole = |size, object| Extent::constant(checks::Extent { offset: 0, size, object });
        match Origin::of(root, self.item) {
            Origin::Argument(offset) => self.of_argument(offset, is_global),
            Origin::Declared => {
                let (object, size) = self.tables.add_variable(root, self.module.layout());
                let is_watched = is_global && !root.is_read_only();
                whole(size, if is_watched { object | WATCHED } else { object })
            }
            Origin::Null => whole(0, NULL_OBJECT),
            Origin::Internal => Extent::constant(checks::Extent::UNBOUNDED),
            Origin::Unknown => {
                let builder = Builder::before(root.next().expect("a pointer ends no block"));
                let address = builder.ptrtoint(root, Type::i64());
                let arguments = [address, Value::bool(is_global)];
                let null =
                    Extent::load(&builder, Call::Find.make(self.module, &builder, &arguments));
                Extent { offset: builder.add(null.offset, address), ..null }
            }
        }
    }

    fn of_argument(&mut self, offset: u32, is_global: bool) -> Extent {
        let listed = self.pointers.iter().position(|pointer| pointer.offset == offset);
        let index = listed.unwrap_or_else(|| {
            self.pointers.push(Pointer { offset, is_global, may_write: false });
            self.pointers.len() - 1
        });
        let builder = at_entry(self.item);
        let place = self.table + (index * size_of::<checks::Extent>()) as u64;
        Extent::load(&builder, builder.offset(self.item.parameters()[0], Value::u64(place)))
    }
}
