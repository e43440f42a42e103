//! Carries *taints*, the marks of values that come from uninitialised local memory, through a
//! work-item's private arrays. Each such array gets a shadow array with a taint for each element.
//! Most end up in registers, as the arrays themselves do once loops are unrolled.

use std::collections::HashMap;

use crate::instrument::access::Access;
use crate::instrument::calls::at_entry;
use crate::instrument::provenance::roots;
use crate::ir::{Builder, Layout, Opcode, Type, Value};

/// Values are not followed through longer arrays.
const MOST_ELEMENTS: u64 = 256;

/// A private array whose loads and stores are all of one size.
pub struct PrivateArray {
    /// Each access, and its position among all those of the work-item.
    pub accesses: Vec<(usize, Access)>,
    element_bytes: u64,
    length: u64,
}

impl PrivateArray {
    /// The arrays that suit, by their `alloca`.
    pub fn all(accesses: &[Access], layout: Layout) -> HashMap<Value, Self> {
        let mut uses = HashMap::<Value, Vec<(usize, Access)>>::new();
        for (index, &access) in accesses.iter().enumerate() {
            for root in roots(access.pointer()).into_iter().filter(|it| it.is(Opcode::LLVMAlloca)) {
                uses.entry(root).or_default().push((index, access));
            }
        }
        let describe = |(array, accesses): (Value, Vec<(usize, Access)>)| {
            let moves =
                accesses.iter().map(|it| it.1.instruction).filter(|it| !it.is(Opcode::LLVMCall));
            let sizes: Vec<_> = moves.map(|it| layout.size(it.moved().ty())).collect();
            let element_bytes =
                *sizes.first().filter(|&&first| sizes.iter().all(|&it| it == first))?;
            let length = layout.size(array.allocated_type()).checked_div(element_bytes)?;
            let is_alone = accesses.iter().all(|it| roots(it.1.pointer()).len() == 1);
            (is_alone && (1..=MOST_ELEMENTS).contains(&length))
                .then_some((array, Self { accesses, element_bytes, length }))
        };
        uses.into_iter().filter_map(describe).collect()
    }

    /// Makes the shadow array, which a copy or a fill of the real one clears. `offset` gives the
    /// byte offset of the access at a position. Returns each load and store, with the address of
    /// its element's taint.
    pub fn shadow(&self, item: Value, offset: impl Fn(usize) -> Value) -> Vec<(Value, Value)> {
        let (entry, int, long) = (at_entry(item), Type::i32(), Type::i64());
        let shadow = entry.alloca(int.array(self.length), 4);
        let clear = |builder: &Builder| {
            let arguments =
                [shadow, Type::i8().zero(), Value::u64(4 * self.length), Value::bool(false)];
            builder.intrinsic("llvm.memset", &[Type::ptr(), long], &arguments);
        };
        clear(&entry);
        let mut slots = Vec::new();
        for &(index, Access { instruction, mode, .. }) in &self.accesses {
            let builder = Builder::before(instruction);
            if !instruction.is(Opcode::LLVMCall) {
                // The access itself may be out of bounds.
                let element = builder.udiv(offset(index), Value::u64(self.element_bytes));
                let element = builder.intrinsic(
                    "llvm.umin",
                    &[long],
                    &[element, Value::u64(self.length - 1)],
                );
                slots.push((instruction, builder.gep(int, shadow, &[element])));
            } else if mode.writes {
                clear(&builder);
            }
        }
        slots
    }
}
