//! Follows values that were read from uninitialised local memory to where they are used, by taint
//! propagation as in MemorySanitizer. Kernels often compute with the unused edge of a tile and then
//! drop the result, so the read alone is no mistake.
//!
//! Each value that may come from such a read has a *taint*, an `i32`: 0 if it is initialised, and
//! otherwise one more than the number of the access that read it. A *sink* is a use that matters: a
//! branch, an address, a reduction over the group, or a write to shared memory.

use std::collections::{HashMap, HashSet};

use sluice_abi::checks::Mode;

use super::private::PrivateArray;
use super::targets::is_group_slots;
use crate::Primitive;
use crate::instrument::access::Access;
use crate::instrument::calls::Call;
use crate::instrument::provenance::{Extent, roots};
use crate::instrument::tables::Tables;
use crate::ir::{Builder, IntPredicate, Module, Opcode, Type, Value};

/// The taints of one work-item's code.
pub struct Taints {
    /// The instructions that may be tainted or be sinks, each after its operands unless it is a
    /// phi.
    reached: Vec<Value>,
    /// The taint of what each access to local memory reads.
    sources: HashMap<Value, Value>,
    known: HashMap<Value, Value>,
    /// The private arrays that may hold tainted values.
    arrays: Vec<PrivateArray>,
}

impl Taints {
    /// Finds what the `local` accesses of `item` could taint. It comes before any code is added.
    pub fn new(item: Value, local: &[Access], mut private: HashMap<Value, PrivateArray>) -> Self {
        let mut work: Vec<_> =
            local.iter().filter(|&&it| is_source(it)).map(|it| it.instruction).collect();
        let (sources, mut found): (HashSet<_>, _) =
            (work.iter().copied().collect(), HashSet::new());
        let mut arrays = Vec::new();
        while let Some(value) = work.pop() {
            if !found.insert(value) {
                continue;
            }
            if passes_taint(value) || sources.contains(&value) {
                work.extend(value.users());
            } else if value.is(Opcode::LLVMStore)
                && let Some(array) = private.remove(&roots(value.operand(1))[0])
            {
                for &(_, Access { instruction, .. }) in &array.accesses {
                    work.push(instruction);
                    work.extend(instruction.users());
                }
                arrays.push(array);
            }
        }
        let all = item.reverse_postorder().into_iter().flat_map(|block| block.instructions());
        let reached = all.filter(|it| found.contains(it)).collect();
        Self { reached, sources: HashMap::new(), known: HashMap::new(), arrays }
    }

    /// `call` reports part of `access` under `number`, and returns whether it is uninitialised. If
    /// the part is one `component`, only the instructions that take that out are tainted.
    pub fn add_source(&mut self, access: Access, number: u32, call: Value, component: Option<u64>) {
        if !is_source(access) {
            return;
        }
        let builder = Builder::before(access.instruction);
        let taint = builder.select(is_set(&builder, call), Value::u32(number + 1), Value::u32(0));
        let mut tainted = vec![access.instruction];
        if component.is_some() {
            tainted = access.instruction.users();
            tainted.retain(|it| it.operand(1).as_uint() == component);
        }
        for value in tainted {
            let earlier = self.sources.get(&value).copied();
            self.sources.insert(value, union(&builder, earlier.into_iter().chain([taint])));
        }
    }

    /// Computes the taints, and adds a call at each sink. `extents` has the bounds of the pointer
    /// of each of the accesses of `item`. Returns each call, and when it should be made.
    pub fn propagate(
        mut self,
        module: &Module,
        item: Value,
        extents: &[Extent],
        tables: &mut Tables,
    ) -> Vec<(Value, Value)> {
        let shadow = |array: &PrivateArray| array.shadow(item, |index| extents[index].offset);
        let slots: HashMap<_, _> = self.arrays.iter().flat_map(shadow).collect();
        let mut calls = Vec::new();
        for &instruction in &self.reached {
            let builder = Builder::before(instruction);
            let taint = match instruction.opcode() {
                Some(Opcode::LLVMPHI) => builder.phi(Type::i32()),
                Some(Opcode::LLVMSelect) if !instruction.operand(0).ty().is_vector() => {
                    let [condition, then, otherwise] =
                        [0, 1, 2].map(|at| self.of(instruction.operand(at)));
                    let chosen =
                        builder.select(builder.freeze(instruction.operand(0)), then, otherwise);
                    union(&builder, [condition, chosen])
                }
                Some(Opcode::LLVMLoad) if let Some(&slot) = slots.get(&instruction) => union(
                    &builder,
                    [builder.load(Type::i32(), slot, 4), self.of(instruction.operand(0))],
                ),
                Some(Opcode::LLVMStore) if let Some(&slot) = slots.get(&instruction) => {
                    builder.store(self.of_operands(&builder, instruction), slot, 4);
                    continue;
                }
                Some(Opcode::LLVMExtractElement)
                    if let Some(&taint) = self.sources.get(&instruction) =>
                {
                    taint
                }
                Some(Opcode::LLVMAnd | Opcode::LLVMMul) if instruction.ty().is_int() => {
                    self.of_product(&builder, instruction)
                }
                _ if passes_taint(instruction) => self.of_operands(&builder, instruction),
                _ => {
                    calls.extend(self.report_use(module, &builder, instruction, tables));
                    self.sources.get(&instruction).copied().unwrap_or(Value::u32(0))
                }
            };
            self.known.insert(instruction, taint);
        }
        for &phi in self.reached.iter().filter(|it| it.is(Opcode::LLVMPHI)) {
            for (value, from) in phi.incoming() {
                self.known[&phi].add_incoming(self.of(value), from);
            }
        }
        calls
    }

    fn of(&self, value: Value) -> Value {
        self.known.get(&value).copied().unwrap_or(Value::u32(0))
    }

    fn of_operands(&self, builder: &Builder, instruction: Value) -> Value {
        union(builder, instruction.operands().into_iter().map(|it| self.of(it)))
    }

    /// A factor of 0 that is initialised drops the other, as a mask does.
    fn of_product(&self, builder: &Builder, product: Value) -> Value {
        let matters = |at| {
            let factor = product.operand(at);
            builder.or(is_set(builder, builder.freeze(factor)), is_set(builder, self.of(factor)))
        };
        let both = builder.and(matters(0), matters(1));
        builder.select(both, self.of_operands(builder, product), Value::u32(0))
    }

    /// The call for a sink. A value that goes into private memory with no shadow is followed no
    /// further.
    fn report_use(
        &self,
        module: &Module,
        builder: &Builder,
        sink: Value,
        tables: &mut Tables,
    ) -> Option<(Value, Value)> {
        let write = Access::all_of(sink).into_iter().find(|access| access.mode.writes);
        let target = if sink.is(Opcode::LLVMStore) {
            Some(sink.operand(1))
        } else {
            write.map(Access::pointer)
        };
        let is_own = |root: &Value| root.is(Opcode::LLVMAlloca) || is_group_slots(*root);
        let taint = match target {
            _ if Primitive::called_by(sink).is_some() => return None,
            Some(target) if roots(target).iter().any(is_own) => self.of(target),
            _ => {
                let copied = self.sources.get(&sink).copied().filter(|_| sink.is_copy());
                union(builder, copied.into_iter().chain([self.of_operands(builder, sink)]))
            }
        };
        if taint.is_zero() {
            return None;
        }
        let zero = Value::u64(0);
        let [address, bytes] = match write {
            Some(write) => [write.pointer(), write.bytes(builder, module.layout())],
            None => [zero; 2],
        };
        let (read, item) =
            (builder.sub(taint, Value::u32(1)), Primitive::local_linear_id(module, builder));
        let (is_tainted, site) = (is_set(builder, taint), tables.site(sink, Mode::default()));
        let arguments = [site, read, item, address, bytes];
        Some((is_tainted, Call::UseUninitialised.make(module, builder, &arguments)))
    }
}

/// Whether `access` reads a value that ought to be initialised. SROA splits a copy of a struct into
/// loads that it names `copyload`, and one that is only stored again may be of padding.
fn is_source(access: Access) -> bool {
    let instruction = access.instruction;
    let is_only_copied =
        || instruction.users().iter().all(|it| it.is(Opcode::LLVMStore) || it.is(Opcode::LLVMPHI));
    match instruction.is(Opcode::LLVMCall) {
        true => !access.mode.writes,
        false => {
            instruction.is_used() && !(instruction.name().contains("copyload") && is_only_copied())
        }
    }
}

/// Whether `instruction` only computes a value from its operands.
fn passes_taint(instruction: Value) -> bool {
    let is_built_in = || {
        instruction.called_function().is_some_and(|it| it.is_intrinsic() || !it.is_declaration())
    };
    instruction.ty().is_sized()
        && instruction.address().is_none()
        && !instruction.is_atomic()
        && (!instruction.is(Opcode::LLVMCall) || is_built_in())
}

fn is_set(builder: &Builder, value: Value) -> Value {
    builder.icmp(IntPredicate::LLVMIntNE, value, value.ty().zero())
}

/// One of the `taints` that is not 0, if there is any.
fn union(builder: &Builder, taints: impl IntoIterator<Item = Value>) -> Value {
    let larger = |left, right| builder.intrinsic("llvm.umax", &[Type::i32()], &[left, right]);
    taints.into_iter().filter(|it| !it.is_zero()).reduce(larger).unwrap_or(Value::u32(0))
}
