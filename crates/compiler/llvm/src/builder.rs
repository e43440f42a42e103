//! The safe wrapper of LLVM's `IRBuilder`, which makes instructions.
//!
//! The builder folds constants, so what a method returns may not be an instruction. Each method
//! first checks the types of its operands, which LLVM would take on trust.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null.

use std::cell::Cell;
use std::ptr::NonNull;

use llvm_sys::{LLVMGEPFlagInBounds, LLVMGEPNoWrapFlags};

use super::ffi::*;
use super::handle::{Any, Function, Returned};
use super::{Block, FloatPredicate, IntPredicate, Opcode, Type, UNNAMED, Value, context, pointers};

unsafe extern "C" {
    safe fn sluice_can_cast(opcode: Opcode, from: Type, to: Type) -> bool;
    fn sluice_atomic_add_float(builder: &RawBuilder, pointer: Any, value: Any) -> Returned;
    fn sluice_can_index(ty: Type, indices: *const Any, count: usize) -> bool;
    fn sluice_declare_intrinsic(
        caller: Function,
        name: *const u8,
        length: usize,
        types: *const Type,
        count: usize,
    ) -> Returned;
}

/// A place where instructions are added.
#[derive(Debug)]
pub struct Builder {
    raw: NonNull<RawBuilder>,
    /// The block, and the instruction that new ones go before, unless they go at its end.
    position: Cell<(Block, Option<Value>)>,
}

/// Panics unless `holds`, and shows the operands that do not suit an instruction.
#[track_caller]
fn require(holds: bool, operands: &[Value]) {
    assert!(holds, "the instruction cannot take {operands:?}");
}

macro_rules! binary {
    ($($name:ident => $opcode:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), "`.")]
        pub fn $name(&self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$opcode, left, right)
        }
    )*};
}

macro_rules! casts {
    ($($name:ident => $opcode:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), "`, or nothing if the type is already `to`.")]
        pub fn $name(&self, value: Value, to: Type) -> Value {
            self.cast(Opcode::$opcode, value, to)
        }
    )*};
}

impl Builder {
    pub(crate) fn raw(&self) -> &RawBuilder {
        // SAFETY: the builder lives until `self` is dropped.
        unsafe { self.raw.as_ref() }
    }

    /// LLVM's builder. This panics if its block or instruction has been deleted or the instruction
    /// has moved.
    fn positioned(&self) -> &RawBuilder {
        let (block, before) = self.position.get();
        match before {
            Some(instruction) => assert!(instruction.block() == block, "the position has moved"),
            None => _ = block.function(),
        }
        self.raw()
    }

    /// A builder at the end of `block`.
    pub fn at_end(block: Block) -> Self {
        let builder =
            Self { raw: LLVMCreateBuilderInContext(context()), position: Cell::new((block, None)) };
        builder.move_to_end(block);
        builder
    }

    /// A builder just before `instruction`.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        builder.move_before(instruction);
        builder
    }

    /// A builder before the first instruction of `function`.
    pub fn at_start(function: Value) -> Self {
        let entry = function.entry_block();
        entry.first().map_or_else(|| Self::at_end(entry), Self::before)
    }

    /// Moves to the end of `block`.
    pub fn move_to_end(&self, block: Block) {
        LLVMPositionBuilderAtEnd(self.raw(), block.into());
        self.position.set((block, None));
    }

    /// Moves to just before `instruction`.
    pub fn move_before(&self, instruction: Value) {
        self.position.set((instruction.block(), Some(instruction)));
        // SAFETY: the instruction is in a block.
        unsafe { LLVMPositionBuilderBefore(self.raw(), instruction.into()) }
    }

    /// The block that it is in.
    pub fn block(&self) -> Block {
        self.position.get().0
    }

    /// Adds an instruction that is in no block.
    pub fn insert(&self, instruction: Value) -> Value {
        require(LLVMGetInstructionParent(instruction.into()).optional().is_none(), &[instruction]);
        // SAFETY: it is in no block yet.
        unsafe { LLVMInsertIntoBuilder(self.positioned(), instruction.into()) };
        instruction
    }

    /// Any operation on two values of one type.
    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        use Opcode::*;
        let scalar = left.ty().scalar();
        let suits = match opcode {
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem => scalar.is_float(),
            LLVMAdd | LLVMSub | LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMShl
            | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => scalar.is_int(),
            _ => false,
        };
        require(suits && left.ty() == right.ty(), &[left, right]);
        // SAFETY: the operation takes two values of that type.
        unsafe { LLVMBuildBinOp(self.positioned(), opcode, left.into(), right.into(), UNNAMED) }
            .value()
    }

    binary!(add => LLVMAdd, sub => LLVMSub, mul => LLVMMul, udiv => LLVMUDiv, urem => LLVMURem);
    binary!(and => LLVMAnd, or => LLVMOr, xor => LLVMXor, shl => LLVMShl, lshr => LLVMLShr);

    /// Inverts every bit.
    pub fn not(&self, value: Value) -> Value {
        self.xor(value, value.ty().all_ones())
    }

    /// `fneg`.
    pub fn fneg(&self, value: Value) -> Value {
        require(value.ty().scalar().is_float(), &[value]);
        // SAFETY: it is a floating-point value.
        unsafe { LLVMBuildFNeg(self.positioned(), value.into(), UNNAMED) }.value()
    }

    /// `freeze`.
    pub fn freeze(&self, value: Value) -> Value {
        // SAFETY: any value can be frozen.
        unsafe { LLVMBuildFreeze(self.positioned(), value.into(), UNNAMED) }.value()
    }

    /// Any conversion.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        if value.ty() == to {
            return value;
        }
        require(sluice_can_cast(opcode, value.ty(), to), &[value, to.poison()]);
        // SAFETY: LLVM has said that it is such a conversion.
        unsafe { LLVMBuildCast(self.positioned(), opcode, value.into(), to, UNNAMED) }.value()
    }

    casts!(zext => LLVMZExt, sext => LLVMSExt, trunc => LLVMTrunc, bitcast => LLVMBitCast);
    casts!(ptrtoint => LLVMPtrToInt, inttoptr => LLVMIntToPtr);

    /// Widens or narrows an integer.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        if value.ty().scalar().bits() > to.scalar().bits() {
            self.trunc(value, to)
        } else if signed {
            self.sext(value, to)
        } else {
            self.zext(value, to)
        }
    }

    /// `icmp`.
    pub fn icmp(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        let scalar = left.ty().scalar();
        require(
            left.ty() == right.ty() && (scalar.is_int() || scalar.is_pointer()),
            &[left, right],
        );
        // SAFETY: they are integers or pointers of one type.
        unsafe { LLVMBuildICmp(self.positioned(), predicate, left.into(), right.into(), UNNAMED) }
            .value()
    }

    /// `fcmp`.
    pub fn fcmp(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        require(left.ty() == right.ty() && left.ty().scalar().is_float(), &[left, right]);
        // SAFETY: they are floating-point values of one type.
        unsafe { LLVMBuildFCmp(self.positioned(), predicate, left.into(), right.into(), UNNAMED) }
            .value()
    }

    /// `select`.
    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        let (test, ty) = (condition.ty(), then.ty());
        let suits =
            test == Type::bool() || ty.is_vector() && test == Type::bool().vector(ty.lanes());
        require(suits && ty == otherwise.ty(), &[condition, then, otherwise]);
        let [condition, then, otherwise] = [condition, then, otherwise].map(Any::from);
        // SAFETY: the choices have one type, and the condition is one bit, or one for each lane.
        unsafe { LLVMBuildSelect(self.positioned(), condition, then, otherwise, UNNAMED) }.value()
    }

    /// A phi node with no edges yet.
    pub fn phi(&self, ty: Type) -> Value {
        // SAFETY: any type with a size will do.
        unsafe { LLVMBuildPhi(self.positioned(), ty.into(), UNNAMED) }.value()
    }

    /// `alloca`.
    pub fn alloca(&self, ty: Type, align: u32) -> Value {
        // SAFETY: any type with a size will do.
        aligned(unsafe { LLVMBuildAlloca(self.positioned(), ty.into(), UNNAMED) }, align)
    }

    /// `load`.
    pub fn load(&self, ty: Type, pointer: Value, align: u32) -> Value {
        require(pointer.ty().is_pointer(), &[pointer]);
        // SAFETY: it is a pointer, and the type has a size.
        aligned(
            unsafe { LLVMBuildLoad2(self.positioned(), ty.into(), pointer.into(), UNNAMED) },
            align,
        )
    }

    /// A load from memory that does not change while the code runs.
    pub fn load_invariant(&self, ty: Type, pointer: Value, align: u32) -> Value {
        let load = self.load(ty, pointer, align);
        load.set_invariant();
        load
    }

    /// `store`.
    pub fn store(&self, value: Value, pointer: Value, align: u32) -> Value {
        require(pointer.ty().is_pointer() && value.ty().is_sized(), &[value, pointer]);
        // SAFETY: it is a pointer, and the value has a size.
        aligned(unsafe { LLVMBuildStore(self.positioned(), value.into(), pointer.into()) }, align)
    }

    /// Adds `value` to the number at `pointer` atomically, with relaxed order. Gives the old number.
    pub fn atomic_add_float(&self, pointer: Value, value: Value) -> Value {
        require(pointer.ty().is_pointer() && value.ty().is_float(), &[pointer, value]);
        // SAFETY: there are a pointer and a floating-point number.
        unsafe { sluice_atomic_add_float(self.positioned(), pointer.into(), value.into()) }.value()
    }

    /// A relaxed atomic addition of integers.
    pub fn atomic_add(&self, pointer: Value, value: Value) -> Value {
        require(pointer.ty().is_pointer() && value.ty().is_int(), &[pointer, value]);
        let add = crate::AtomicOp::LLVMAtomicRMWBinOpAdd;
        let relaxed = crate::Ordering::LLVMAtomicOrderingMonotonic;
        // SAFETY: there are a pointer and an integer.
        unsafe {
            LLVMBuildAtomicRMW(self.positioned(), add, pointer.into(), value.into(), relaxed, 0)
        }
        .value()
    }

    /// Copies `bytes` between two places that both have the alignment `align`.
    pub fn memcpy(&self, to: Value, from: Value, bytes: Value, align: u32) -> Value {
        let suits = to.ty().is_pointer() && from.ty().is_pointer() && bytes.ty().is_int();
        require(suits && align.is_power_of_two(), &[to, from, bytes]);
        // SAFETY: there are two pointers, a count and a true alignment.
        unsafe {
            LLVMBuildMemCpy(self.positioned(), to.into(), align, from.into(), align, bytes.into())
        }
        .value()
    }

    /// `getelementptr`.
    pub fn gep(&self, ty: Type, pointer: Value, indices: &[Value]) -> Value {
        self.gep_with_flags(ty, pointer, indices, 0)
    }

    /// The address `bytes` after `pointer`, in the same object.
    pub fn offset(&self, pointer: Value, bytes: Value) -> Value {
        self.gep_with_flags(Type::i8(), pointer, &[bytes], LLVMGEPFlagInBounds)
    }

    fn gep_with_flags(
        &self,
        ty: Type,
        pointer: Value,
        indices: &[Value],
        flags: LLVMGEPNoWrapFlags,
    ) -> Value {
        let are_integers = indices.iter().all(|index| index.ty().scalar().is_int());
        require(pointer.ty().scalar().is_pointer() && are_integers, indices);
        let (path, builder) = (pointers(indices), self.positioned());
        // SAFETY: the array has that many integers. LLVM is asked whether they lead to a part of
        // `ty` before it follows them.
        unsafe {
            require(sluice_can_index(ty, path.as_ptr(), path.len()), indices);
            let count = path.len() as u32;
            LLVMBuildGEPWithNoWrapFlags(
                builder,
                ty.into(),
                pointer.into(),
                path.as_ptr(),
                count,
                UNNAMED,
                flags,
            )
            .value()
        }
    }

    /// `extractelement`.
    pub fn extract_element(&self, vector: Value, lane: Value) -> Value {
        require(vector.ty().is_vector() && lane.ty().is_int(), &[vector, lane]);
        // SAFETY: they are a vector and an integer.
        unsafe { LLVMBuildExtractElement(self.positioned(), vector.into(), lane.into(), UNNAMED) }
            .value()
    }

    /// `insertelement`.
    pub fn insert_element(&self, vector: Value, element: Value, lane: Value) -> Value {
        let suits = vector.ty().is_vector() && vector.ty().element() == element.ty();
        require(suits && lane.ty().is_int(), &[vector, element, lane]);
        let [vector, element, lane] = [vector, element, lane].map(Any::from);
        // SAFETY: they are a vector, one of its elements and an integer.
        unsafe { LLVMBuildInsertElement(self.positioned(), vector, element, lane, UNNAMED) }.value()
    }

    /// `shufflevector`.
    pub fn shuffle(&self, left: Value, right: Value, lanes: &[u32]) -> Value {
        let mask = Value::vector(&lanes.iter().copied().map(Value::u32).collect::<Vec<_>>());
        let count = 2 * left.ty().lanes();
        require(
            left.ty() == right.ty() && lanes.iter().all(|&lane| lane < count),
            &[left, right, mask],
        );
        // SAFETY: the mask picks among the lanes of two vectors of one type.
        unsafe {
            LLVMBuildShuffleVector(
                self.positioned(),
                left.into(),
                right.into(),
                mask.into(),
                UNNAMED,
            )
        }
        .value()
    }

    /// A vector with `value` in every lane.
    pub fn splat(&self, value: Value, lanes: u32) -> Value {
        let poison = value.ty().vector(lanes).poison();
        let first = self.insert_element(poison, value, Value::u32(0));
        self.shuffle(first, poison, &vec![0; lanes as usize])
    }

    /// `extractvalue`.
    pub fn extract_value(&self, aggregate: Value, index: u32) -> Value {
        require(field_type(aggregate.ty(), index).is_some(), &[aggregate]);
        // SAFETY: it has such a field.
        unsafe { LLVMBuildExtractValue(self.positioned(), aggregate.into(), index, UNNAMED) }
            .value()
    }

    /// `insertvalue`.
    pub fn insert_value(&self, aggregate: Value, field: Value, index: u32) -> Value {
        require(field_type(aggregate.ty(), index) == Some(field.ty()), &[aggregate, field]);
        // SAFETY: it has such a field, of that type.
        unsafe {
            LLVMBuildInsertValue(self.positioned(), aggregate.into(), field.into(), index, UNNAMED)
        }
        .value()
    }

    /// Calls a function, by its own convention.
    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let call = self.call_pointer(function.value_type(), function, arguments);
        LLVMSetInstructionCallConv(call.into(), LLVMGetFunctionCallConv(function.into()));
        call
    }

    /// Runs inline assembly that gives a `result`. It is taken to have side effects, and to be
    /// convergent. The verifier checks that the constraints suit the types.
    pub fn call_assembly(
        &self,
        result: Type,
        text: &str,
        constraints: &str,
        arguments: &[Value],
    ) -> Value {
        let ty = result.function(&Vec::from_iter(arguments.iter().map(|it| it.ty())));
        let (yes, no) = (true.into(), false.into());
        // SAFETY: `ty` is a function's type, and LLVM copies that many bytes of each string.
        let code = unsafe {
            LLVMGetInlineAsm(
                ty,
                text.as_ptr().cast(),
                text.len(),
                constraints.as_ptr().cast(),
                constraints.len(),
                yes,
                no,
                0,
                no,
            )
        };
        let call = self.call_pointer(ty, code.value(), arguments);
        call.add_attribute(super::Place::Function, "convergent");
        call
    }

    /// Calls through a pointer to a function of type `ty`.
    pub fn call_pointer(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let (wanted, given) = (ty.parameters(), Vec::from_iter(arguments.iter().map(|it| it.ty())));
        let is_variadic = LLVMIsFunctionVarArg(ty.into()).is_set();
        let suits = given == wanted || is_variadic && given.starts_with(&wanted);
        require(suits && callee.ty().is_pointer(), arguments);
        let (arguments, count) = (pointers(arguments), arguments.len() as u32);
        // SAFETY: the array has that many arguments, of the types that the function takes.
        unsafe {
            LLVMBuildCall2(
                self.positioned(),
                ty.into(),
                callee.into(),
                arguments.as_ptr(),
                count,
                UNNAMED,
            )
        }
        .value()
    }

    /// Calls an intrinsic such as `llvm.fma`, given the types that it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        let (caller, types) = (self.block().function().into(), overloads.as_ptr());
        // SAFETY: the name and the types have those lengths.
        let found = unsafe {
            sluice_declare_intrinsic(caller, name.as_ptr(), name.len(), types, overloads.len())
        };
        let function = found.optional().unwrap_or_else(|| panic!("no `{name}` for {overloads:?}"));
        self.call(function, arguments)
    }

    /// An unconditional branch.
    pub fn jump(&self, to: Block) -> Value {
        // SAFETY: any block will do.
        unsafe { LLVMBuildBr(self.positioned(), to.into()) }.value()
    }

    /// A conditional branch.
    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        require(condition.ty() == Type::bool(), &[condition]);
        // SAFETY: the condition is one bit.
        unsafe {
            LLVMBuildCondBr(self.positioned(), condition.into(), then.into(), otherwise.into())
        }
        .value()
    }

    /// `switch`.
    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) -> Value {
        let suits =
            |&(case, _): &(Value, Block)| case.ty() == value.ty() && case.as_int().is_some();
        require(value.ty().is_int() && cases.iter().all(suits), &[value]);
        // SAFETY: the value is an integer, and each case is a constant of its type.
        unsafe {
            let switch = LLVMBuildSwitch(
                self.positioned(),
                value.into(),
                default.into(),
                cases.len() as u32,
            )
            .value();
            for &(case, block) in cases {
                LLVMAddCase(switch.into(), case.into(), block.into());
            }
            switch
        }
    }

    /// Returns a value.
    pub fn ret(&self, value: Value) -> Value {
        // SAFETY: any value will do.
        unsafe { LLVMBuildRet(self.positioned(), value.into()) }.value()
    }

    /// Returns nothing.
    pub fn ret_void(&self) -> Value {
        // SAFETY: it needs only a position.
        unsafe { LLVMBuildRetVoid(self.positioned()) }.value()
    }

    /// `unreachable`.
    pub fn unreachable(&self) -> Value {
        // SAFETY: it needs only a position.
        unsafe { LLVMBuildUnreachable(self.positioned()) }.value()
    }
}

fn aligned(instruction: Returned, align: u32) -> Value {
    let instruction = instruction.value();
    instruction.set_alignment(align);
    instruction
}

/// The type of one field of a struct, or element of an array, if there is such.
fn field_type(aggregate: Type, index: u32) -> Option<Type> {
    if aggregate.is_array() {
        return (u64::from(index) < aggregate.array_length()).then(|| aggregate.element());
    }
    aggregate.fields().get(index as usize).copied()
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { LLVMDisposeBuilder(self.raw.as_ptr()) }
    }
}
