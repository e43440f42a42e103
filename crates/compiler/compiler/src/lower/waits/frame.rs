//! Saves a work-item's live values and private arrays in its *frame*, and restores them.
//!
//! A *stop* is a place where it may be suspended, and each has a layout of its own. It goes on in
//! another thread's private and local memory, so pointers into those are relocated. Those in arrays
//! are found by their types.

use std::collections::HashSet;

use super::stops::{Cut, Stop};
use crate::ir::{Block, Builder, Layout, Module, Opcode, Type, Value, space};
use crate::liveness::live_in;
use crate::lower::library;
use crate::packer::Packer;
use crate::pointers::origin;
use crate::spin_loops::cycle::reach;

/// The metadata of an array in which a child's arguments are put together. It says whether the
/// child may wait for the end of its parent.
const ARGUMENT_BLOCK: &str = "sluice.argument_block";
/// Every part of a frame has this alignment.
const ALIGN: u32 = 4;

/// Notes that `array` is used only during one call of `enqueue_kernel`.
pub fn mark_argument_block(array: Value, is_late: bool) {
    array.set_metadata(ARGUMENT_BLOCK, Value::node(&[Value::bool(is_late)]));
}

/// Whether `item` may enqueue a child that waits for the end of its parent.
pub fn has_late_children(item: Value) -> bool {
    let mut marks = item.instructions().into_iter().filter_map(|it| it.metadata(ARGUMENT_BLOCK));
    marks.any(|mark| !mark.operand(0).is_zero())
}

/// Memory that is elsewhere once a work-item goes on.
#[derive(Clone, Copy)]
pub struct Region {
    /// A generic pointer.
    pub start: Value,
    pub bytes: Value,
}

/// One thing in a frame.
struct Part {
    /// Where it is while the work-item runs.
    home: Value,
    ty: Type,
    offset: u64,
    /// The offsets and types of the pointers in it that may need relocating.
    pointers: Vec<(u64, Type)>,
}

/// The frame at one stop.
struct StopLayout {
    parts: Vec<Part>,
    /// The memory that those pointers may be into, and where the frame has the start of each.
    regions: Vec<(Region, u64)>,
}

/// The frames at all the stops of a function.
pub struct Frames<'a> {
    module: &'a Module,
    layouts: Vec<StopLayout>,
    local: Option<Region>,
    /// The size of the largest.
    pub words: u32,
}

impl<'a> Frames<'a> {
    /// Lays out frames that start with `header` bytes of the caller's. The stops must not have been
    /// left yet. `local` is the group's local memory.
    pub fn new(module: &'a Module, cut: &Cut, header: u64, local: Option<Region>) -> Self {
        let (layout, item) = (module.layout(), cut.start.function());
        let stores_pointers = item.instructions().into_iter().any(|it| {
            it.is(Opcode::LLVMStore)
                && may_move(it.operand(0))
                && !cut.slots.contains(&it.operand(1))
        });
        let mut homes = Vec::new();
        for &slot in &cut.slots {
            let is_moving = |it: &Value| it.is(Opcode::LLVMStore) && may_move(it.operand(0));
            let may_point = slot.users().iter().any(is_moving);
            homes.push((slot, slot.allocated_type(), live_in(slot), may_point));
        }
        let mut arrays: Vec<_> = cut.arrays.iter().map(|&it| (it, array_live_in(it))).collect();
        arrays.retain(|(_, live)| cut.stops.iter().any(|stop| live.contains(&stop.after)));
        let types: Vec<_> = arrays.iter().map(|(array, _)| array.allocated_type()).collect();
        let (private, places) = gather(layout, item, arrays.iter().map(|(array, _)| *array));
        for ((home, ty), (_, live)) in places.into_iter().zip(types).zip(arrays) {
            homes.push((home, ty, live, stores_pointers));
        }

        let (mut layouts, mut most) = (Vec::new(), header);
        for stop in &cut.stops {
            let mut packer = Packer::default();
            packer.add(header, ALIGN);
            let mut parts = Vec::new();
            for &(home, ty, _, may_point) in homes.iter().filter(|it| it.2.contains(&stop.after)) {
                let pointers = if may_point { pointers_in(layout, ty) } else { Vec::new() };
                parts.push(Part { home, ty, offset: packer.add(layout.size(ty), ALIGN), pointers });
            }
            let has_pointers = parts.iter().any(|part| !part.pointers.is_empty());
            let regions = local.into_iter().chain(private).filter(|_| has_pointers);
            let regions = regions.map(|region| (region, packer.add(8, ALIGN))).collect();
            layouts.push(StopLayout { parts, regions });
            most = most.max(packer.end());
        }
        Self { module, layouts, local, words: most.div_ceil(8) as u32 }
    }

    /// Writes what is live at `stop` to `frame`.
    pub fn save(&self, builder: &Builder, stop: &Stop, frame: Value) {
        let StopLayout { parts, regions } = self.at(stop);
        for part in parts {
            self.copy(builder, part.ty, offset(builder, frame, part.offset), part.home);
        }
        for &(region, place) in regions {
            builder.store(region.start, offset(builder, frame, place), ALIGN);
        }
    }

    /// Reads it back.
    pub fn restore(&self, builder: &Builder, stop: &Stop, frame: Value) {
        let StopLayout { parts, regions } = self.at(stop);
        let old_start = |place| builder.load(Type::ptr(), offset(builder, frame, place), ALIGN);
        let moves: Vec<_> = regions.iter().map(|&(it, place)| (old_start(place), it)).collect();
        for part in parts {
            self.copy(builder, part.ty, part.home, offset(builder, frame, part.offset));
            for &(within, ty) in &part.pointers {
                let place = offset(builder, part.home, within);
                builder.store(self.relocate(builder, builder.load(ty, place, 1), &moves), place, 1);
            }
        }
    }

    /// `moves` has the old start of each region, that of local memory first.
    fn relocate(&self, builder: &Builder, pointer: Value, moves: &[(Value, Region)]) -> Value {
        let call =
            |name, with: &[Value]| library::call(self.module, builder, name, pointer.ty(), with);
        match (pointer.ty().address_space(), self.local) {
            (space::LOCAL, Some(local)) => {
                call("__sluice_relocate_local", &[pointer, moves[0].0, local.start])
            }
            (space::LOCAL, None) => pointer,
            _ => moves.iter().fold(pointer, |pointer, &(from, Region { start, bytes })| {
                call("__sluice_relocate", &[pointer, from, start, bytes])
            }),
        }
    }

    fn at(&self, stop: &Stop) -> &StopLayout {
        &self.layouts[stop.point.as_uint().expect("it is a constant") as usize - 1]
    }

    fn copy(&self, builder: &Builder, ty: Type, to: Value, from: Value) {
        if ty.is_array() || ty.is_struct() {
            builder.memcpy(to, from, Value::u64(self.module.layout().size(ty)), ALIGN);
        } else {
            builder.store(builder.load(ty, from, ALIGN), to, ALIGN);
        }
    }
}

/// The address that is `bytes` after `start`.
pub fn offset(builder: &Builder, start: Value, bytes: u64) -> Value {
    builder.offset(start, Value::u64(bytes))
}

/// Moves `arrays` into one, so that all pointers to them move alike. Returns their new addresses.
fn gather(
    layout: Layout,
    item: Value,
    arrays: impl Iterator<Item = Value>,
) -> (Option<Region>, Vec<Value>) {
    let (mut packer, mut align) = (Packer::default(), ALIGN);
    let mut place = |array: Value| {
        align = align.max(array.alignment());
        (array, packer.add(layout.size(array.allocated_type()), array.alignment().max(ALIGN)))
    };
    let places: Vec<_> = arrays.map(&mut place).collect();
    if places.is_empty() {
        return (None, Vec::new());
    }
    let builder = Builder::at_start(item);
    let start = builder.alloca(Type::i8().array(packer.end()), align);
    builder.move_before(item.entry_block().terminator().expect("the block is finished"));
    let relocate = |(array, at): (Value, u64)| {
        array.users().into_iter().filter(|it| it.is_lifetime_marker()).for_each(Value::erase);
        let address = offset(&builder, start, at);
        array.replace_with(address);
        address
    };
    let addresses = places.into_iter().map(relocate).collect();
    (Some(Region { start, bytes: Value::u64(packer.end()) }), addresses)
}

/// The blocks at whose start the contents of `array` may still be needed.
fn array_live_in(array: Value) -> HashSet<Block> {
    if array.metadata(ARGUMENT_BLOCK).is_some() {
        return HashSet::new();
    }
    let (markers, users): (Vec<_>, Vec<_>) =
        array.users().into_iter().partition(|it| it.is_lifetime_marker());
    let mut live = within_lifetime(array.block().function(), &markers);
    // If only loads and stores in sight use it, it is dead after the last of them.
    if users.iter().all(|&user| is_only_accessed(array, user)) {
        let used =
            reach(users.iter().map(|it| it.block()).collect(), Block::predecessors, |_| false);
        live.retain(|block| used.contains(block));
    }
    live
}

/// Whether `user` of `pointer` neither keeps it nor passes it on.
fn is_only_accessed(pointer: Value, user: Value) -> bool {
    match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => {
            user.users().iter().all(|&it| is_only_accessed(user, it))
        }
        Some(Opcode::LLVMLoad) => true,
        Some(Opcode::LLVMStore) => user.operand(0) != pointer,
        _ => user.called_intrinsic().is_some_and(|name| name.starts_with("llvm.mem")),
    }
}

/// The blocks that may be entered between the lifetime `markers` of an array, or all if it has none.
fn within_lifetime(function: Value, markers: &[Value]) -> HashSet<Block> {
    let is_start = |it: &Value| it.called_intrinsic().is_some_and(|name| name.ends_with("start"));
    if !markers.iter().any(is_start) {
        return function.blocks().into_iter().collect();
    }
    let last_marker =
        |block: Block| block.instructions().into_iter().rfind(|it| markers.contains(it));
    let (starting, ending): (Vec<_>, Vec<_>) =
        markers.iter().filter_map(|it| last_marker(it.block())).partition(is_start);
    let ending: HashSet<_> = ending.into_iter().map(Value::block).collect();
    let next = |block: Block| if ending.contains(&block) { Vec::new() } else { block.successors() };
    reach(starting.iter().flat_map(|it| it.block().successors()).collect(), next, |_| false)
}

fn is_relocatable(ty: Type) -> bool {
    ty.is_pointer() && matches!(ty.address_space(), space::GENERIC | space::LOCAL)
}

/// Whether `value` is or holds a pointer that may be into private or local memory.
fn may_move(value: Value) -> bool {
    if !value.ty().is_pointer() {
        return value.ty().is_struct() || value.ty().is_array();
    }
    let origin = origin(value);
    // Events and queues are pointers that are made from numbers.
    is_relocatable(origin.ty()) && !origin.is_zero() && !origin.is(Opcode::LLVMIntToPtr)
}

/// The offsets and types of the generic and local pointers in a `ty`.
fn pointers_in(layout: Layout, ty: Type) -> Vec<(u64, Type)> {
    let shifted = |inner: &[(u64, Type)], by: u64| -> Vec<_> {
        inner.iter().map(|&(offset, ty)| (offset + by, ty)).collect()
    };
    if ty.is_struct() {
        let field = |(index, it)| shifted(&pointers_in(layout, it), layout.field_offset(ty, index));
        ty.fields().into_iter().enumerate().flat_map(field).collect()
    } else if ty.is_array() {
        let (inner, stride) = (pointers_in(layout, ty.element()), layout.size(ty.element()));
        let length = if inner.is_empty() { 0 } else { ty.array_length() };
        (0..length).flat_map(|index| shifted(&inner, index * stride)).collect()
    } else {
        Vec::from_iter(is_relocatable(ty).then_some((0, ty)))
    }
}
