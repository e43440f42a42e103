//! Tests that misuse of the LLVM wrapper is a panic and never reaches LLVM, and of moving an
//! address space.

use crate::{Builder, Module, Type, Value, space};

/// A module with one function, and that function's unused `add` and its `ret`.
fn sample() -> (Module, [Value; 2]) {
    let module =
        Module::parse("define void @f(i32 %x) { %unused = add i32 %x, 1 ret void }").unwrap();
    let instructions = module.function("f").unwrap().instructions().try_into().unwrap();
    (module, instructions)
}

#[test]
#[should_panic = "is used after it was deleted"]
fn a_value_knows_that_a_pass_deleted_it() {
    let (module, [add, _]) = sample();
    module.run_passes("dce", None);
    add.ty();
}

#[test]
#[should_panic = "is used after it was deleted"]
fn a_value_knows_that_its_module_is_gone() {
    let (_, [add, _]) = sample();
    add.ty();
}

#[test]
#[should_panic = "is used after it was deleted"]
fn a_builder_knows_that_its_position_is_gone() {
    let (_module, [add, _]) = sample();
    let builder = Builder::before(add);
    add.erase();
    builder.alloca(Type::i32(), 4);
}

#[test]
#[should_panic = "is not of the kind `Call`"]
fn a_value_of_another_kind_is_refused() {
    let (_module, [add, _]) = sample();
    add.callee();
}

#[test]
#[should_panic = "cannot take"]
fn operands_of_different_types_are_refused() {
    let (_module, [add, ret]) = sample();
    Builder::before(ret).add(add, Value::u64(1));
}

#[test]
fn an_address_space_moves_in_variables_signatures_structs_and_intrinsics() {
    let module = Module::parse(
        r#"%pair = type { ptr addrspace(4), i32 }
        @text = addrspace(4) constant [12 x i8] c"addrspace(4)"
        @table = addrspace(1) global %pair { ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i64 2), i32 1 }
        define ptr addrspace(4) @first(ptr byval(%pair) %pair) {
          %found = load ptr addrspace(4), ptr %pair
          ret ptr addrspace(4) %found
        }
        define void @copy(ptr addrspace(1) %to, ptr %pair) {
          %from = call ptr addrspace(4) @first(ptr byval(%pair) %pair)
          call void @llvm.memcpy.p1.p4.i64(ptr addrspace(1) %to, ptr addrspace(4) %from, i64 4, i1 false)
          call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) %to, ptr addrspace(1) @table, i64 4, i1 false)
          ret void
        }"#,
    )
    .unwrap();
    module.move_address_space(space::CONSTANT, space::GLOBAL);
    module.verify().unwrap();
    let text = module.to_string();
    assert_eq!(text.matches("addrspace(4)").count(), 1, "only the program's own text:\n{text}");
    assert!(text.contains("ptr addrspace(1) @text, i64 2") && !text.contains("poison"), "{text}");
    assert_eq!(module.function("llvm.memcpy.p1.p1.i64").unwrap().calls().len(), 2);
}
