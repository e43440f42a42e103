//! Making instructions.
//!
//! The builder folds constants, so what a method returns may not be an instruction.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Block, FloatPredicate, IntPredicate, Opcode, Type, UNNAMED, Value, context, raw};

/// A place where instructions are added.
#[derive(Debug)]
pub struct Builder(pub(super) LLVMBuilderRef);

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
    /// A builder at the end of `block`.
    pub fn at_end(block: Block) -> Self {
        let builder = Self(llvm!(LLVMCreateBuilderInContext(context())));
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
        llvm!(LLVMPositionBuilderAtEnd(self.0, block.0));
    }

    /// Moves to just before `instruction`.
    pub fn move_before(&self, instruction: Value) {
        llvm!(LLVMPositionBuilderBefore(self.0, instruction.0));
    }

    /// The block that it is in.
    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.0)))
    }

    /// Adds an instruction that is in no block.
    pub fn insert(&self, instruction: Value) -> Value {
        llvm!(LLVMInsertIntoBuilder(self.0, instruction.0));
        instruction
    }

    /// Any operation on two values of one type.
    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.0, opcode, left.0, right.0, UNNAMED)))
    }

    binary!(add => LLVMAdd, sub => LLVMSub, mul => LLVMMul, udiv => LLVMUDiv, urem => LLVMURem);
    binary!(and => LLVMAnd, or => LLVMOr, xor => LLVMXor, shl => LLVMShl, lshr => LLVMLShr);

    /// Inverts every bit.
    pub fn not(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildNot(self.0, value.0, UNNAMED)))
    }

    /// `fneg`.
    pub fn fneg(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFNeg(self.0, value.0, UNNAMED)))
    }

    /// `freeze`.
    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.0, value.0, UNNAMED)))
    }

    /// Any conversion.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.0, opcode, value.0, to.0, UNNAMED)))
    }

    casts!(zext => LLVMZExt, sext => LLVMSExt, trunc => LLVMTrunc, bitcast => LLVMBitCast);
    casts!(ptrtoint => LLVMPtrToInt, inttoptr => LLVMIntToPtr);

    /// Widens or narrows an integer.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.0, value.0, to.0, signed.into(), UNNAMED)))
    }

    /// `icmp`.
    pub fn icmp(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.0, predicate, left.0, right.0, UNNAMED)))
    }

    /// `fcmp`.
    pub fn fcmp(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.0, predicate, left.0, right.0, UNNAMED)))
    }

    /// `select`.
    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.0, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    /// A phi node with no edges yet.
    pub fn phi(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildPhi(self.0, ty.0, UNNAMED)))
    }

    /// `alloca`.
    pub fn alloca(&self, ty: Type, align: u32) -> Value {
        aligned(llvm!(LLVMBuildAlloca(self.0, ty.0, UNNAMED)), align)
    }

    /// `load`.
    pub fn load(&self, ty: Type, pointer: Value, align: u32) -> Value {
        aligned(llvm!(LLVMBuildLoad2(self.0, ty.0, pointer.0, UNNAMED)), align)
    }

    /// A load from memory that does not change while the code runs.
    pub fn load_invariant(&self, ty: Type, pointer: Value, align: u32) -> Value {
        let load = self.load(ty, pointer, align);
        load.set_invariant();
        load
    }

    /// `store`.
    pub fn store(&self, value: Value, pointer: Value, align: u32) -> Value {
        aligned(llvm!(LLVMBuildStore(self.0, value.0, pointer.0)), align)
    }

    /// Copies `bytes` between two places that both have the alignment `align`.
    pub fn memcpy(&self, to: Value, from: Value, bytes: Value, align: u32) -> Value {
        Value(llvm!(LLVMBuildMemCpy(self.0, to.0, align, from.0, align, bytes.0)))
    }

    /// `getelementptr`.
    pub fn gep(&self, ty: Type, pointer: Value, indices: &[Value]) -> Value {
        let count = indices.len() as u32;
        Value(llvm!(LLVMBuildGEP2(self.0, ty.0, pointer.0, raw(indices), count, UNNAMED)))
    }

    /// The address `bytes` after `pointer`, in the same object.
    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        let byte = Type::i8().0;
        Value(llvm!(LLVMBuildInBoundsGEP2(self.0, byte, pointer.0, &mut bytes.0, 1, UNNAMED)))
    }

    /// `extractelement`.
    pub fn extract_element(&self, vector: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.0, vector.0, lane.0, UNNAMED)))
    }

    /// `insertelement`.
    pub fn insert_element(&self, vector: Value, element: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildInsertElement(self.0, vector.0, element.0, lane.0, UNNAMED)))
    }

    /// `shufflevector`.
    pub fn shuffle(&self, left: Value, right: Value, lanes: &[u32]) -> Value {
        let mask = Value::vector(&lanes.iter().copied().map(Value::u32).collect::<Vec<_>>());
        Value(llvm!(LLVMBuildShuffleVector(self.0, left.0, right.0, mask.0, UNNAMED)))
    }

    /// A vector with `value` in every lane.
    pub fn splat(&self, value: Value, lanes: u32) -> Value {
        let poison = value.ty().vector(lanes).poison();
        let first = self.insert_element(poison, value, Value::u32(0));
        self.shuffle(first, poison, &vec![0; lanes as usize])
    }

    /// `extractvalue`.
    pub fn extract_value(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.0, aggregate.0, index, UNNAMED)))
    }

    /// `insertvalue`.
    pub fn insert_value(&self, aggregate: Value, field: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildInsertValue(self.0, aggregate.0, field.0, index, UNNAMED)))
    }

    /// Calls a function, by its own convention.
    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let call = self.call_pointer(function.value_type(), function, arguments);
        llvm!(LLVMSetInstructionCallConv(call.0, LLVMGetFunctionCallConv(function.0)));
        call
    }

    /// Calls through a pointer to a function of type `ty`.
    pub fn call_pointer(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let count = arguments.len() as u32;
        Value(llvm!(LLVMBuildCall2(self.0, ty.0, callee.0, raw(arguments), count, UNNAMED)))
    }

    /// Calls an intrinsic such as `llvm.fma`, given the types that it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "LLVM has no intrinsic `{name}`");
        let module = llvm!(LLVMGetGlobalParent(self.block().function().0));
        let function =
            llvm!(LLVMGetIntrinsicDeclaration(module, id, raw(overloads), overloads.len()));
        self.call(Value(function), arguments)
    }

    /// An unconditional branch.
    pub fn jump(&self, to: Block) -> Value {
        Value(llvm!(LLVMBuildBr(self.0, to.0)))
    }

    /// A conditional branch.
    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.0, condition.0, then.0, otherwise.0)))
    }

    /// `switch`.
    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) -> Value {
        let switch = llvm!(LLVMBuildSwitch(self.0, value.0, default.0, cases.len() as u32));
        for (case, block) in cases {
            llvm!(LLVMAddCase(switch, case.0, block.0));
        }
        Value(switch)
    }

    /// Returns a value.
    pub fn ret(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildRet(self.0, value.0)))
    }

    /// Returns nothing.
    pub fn ret_void(&self) -> Value {
        Value(llvm!(LLVMBuildRetVoid(self.0)))
    }

    /// `unreachable`.
    pub fn unreachable(&self) -> Value {
        Value(llvm!(LLVMBuildUnreachable(self.0)))
    }
}

fn aligned(instruction: LLVMValueRef, align: u32) -> Value {
    Value(instruction).set_alignment(align);
    Value(instruction)
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.0));
    }
}
