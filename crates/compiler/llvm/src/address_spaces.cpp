// Moves all of one address space of an LLVM module into another. Every type that mentions the space
// is rebuilt, and LLVM's `ValueMapper` then rewrites the code to use the new types.

#include <llvm/IR/Constants.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

using namespace llvm;

namespace {

// Gives each type the form in which its pointers to one space are pointers to the other.
struct MoveTypes final : ValueMapTypeRemapper {
  unsigned from, to;
  DenseMap<Type *, Type *> moved;

  MoveTypes(unsigned from, unsigned to) : from(from), to(to) {}

  Type *remapType(Type *type) override {
    if (Type *known = moved.lookup(type))
      return known;
    Type *made = rebuild(type);
    return moved[type] = made;
  }

  Type *rebuild(Type *type) {
    if (type->isPointerTy() && type->getPointerAddressSpace() == from)
      return PointerType::get(type->getContext(), to);
    SmallVector<Type *> parts;
    for (Type *part : type->subtypes())
      parts.push_back(remapType(part));
    if (equal(parts, type->subtypes()))
      return type;
    if (auto *array = dyn_cast<ArrayType>(type))
      return ArrayType::get(parts[0], array->getNumElements());
    if (auto *vector = dyn_cast<VectorType>(type))
      return VectorType::get(parts[0], vector->getElementCount());
    if (auto *signature = dyn_cast<FunctionType>(type))
      return FunctionType::get(parts[0], ArrayRef(parts).drop_front(), signature->isVarArg());
    return StructType::get(type->getContext(), parts, cast<StructType>(type)->isPacked());
  }
};

GlobalVariable *retyped(GlobalVariable &old, MoveTypes &types) {
  unsigned space = types.remapType(old.getType())->getPointerAddressSpace();
  auto *made =
      new GlobalVariable(*old.getParent(), types.remapType(old.getValueType()), old.isConstant(),
                         old.getLinkage(), nullptr, "", &old, old.getThreadLocalMode(), space);
  made->copyAttributesFrom(&old);
  made->takeName(&old);
  return made;
}

// The new function takes over the old one's parameters and body, which are retyped later.
Function *retyped(Function &old, MoveTypes &types) {
  auto *signature = cast<FunctionType>(types.remapType(old.getFunctionType()));
  Function *made = Function::Create(signature, old.getLinkage(), old.getAddressSpace());
  old.getParent()->getFunctionList().insert(old.getIterator(), made);
  made->copyAttributesFrom(&old);
  made->copyMetadata(&old, 0);
  made->takeName(&old);
  made->updateAfterNameChange();
  made->stealArgumentListFrom(old);
  made->splice(made->end(), &old);
  return made;
}

// Attributes such as `byval` hold a type too.
void retype_attributes(Function &function, MoveTypes &types) {
  AttributeList attributes = function.getAttributes();
  for (unsigned index : attributes.indexes())
    for (Attribute attribute : attributes.getAttributes(index))
      if (attribute.isTypeAttribute())
        attributes = attributes.replaceAttributeTypeAtIndex(
            function.getContext(), index, attribute.getKindAsEnum(),
            types.remapType(attribute.getValueAsType()));
  function.setAttributes(attributes);
}

} // namespace

extern "C" void sluice_move_address_space(Module *module, unsigned from, unsigned to) {
  MoveTypes types(from, to);
  ValueToValueMapTy replacements;
  SmallVector<GlobalObject *> replaced;
  // LLVM cannot change the type of a global in place, so those get replacements.
  for (GlobalVariable &variable : make_early_inc_range(module->globals()))
    if (variable.getAddressSpace() == from ||
        types.remapType(variable.getValueType()) != variable.getValueType()) {
      replacements[&variable] = retyped(variable, types);
      replaced.push_back(&variable);
    }
  for (Function &function : make_early_inc_range(*module))
    if (types.remapType(function.getFunctionType()) != function.getFunctionType()) {
      replacements[&function] = retyped(function, types);
      replaced.push_back(&function);
    }

  ValueMapper mapper(replacements, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &types);
  // A replacement lies before its original, so it is not visited again once it has a value.
  for (GlobalVariable &variable : module->globals())
    if (variable.hasInitializer())
      cast<GlobalVariable>(mapper.mapValue(variable))
          ->setInitializer(mapper.mapConstant(*variable.getInitializer()));
  for (Function &function : *module) {
    mapper.remapFunction(function);
    retype_attributes(function, types);
  }
  for (GlobalObject *old : replaced) {
    old->replaceAllUsesWith(PoisonValue::get(old->getType()));
    old->eraseFromParent();
  }
  // An intrinsic's name spells out its types, and the right one may be declared already.
  for (Function &function : make_early_inc_range(*module))
    if (std::optional<Function *> renamed = Intrinsic::remangleIntrinsicFunction(&function)) {
      function.replaceAllUsesWith(*renamed);
      function.eraseFromParent();
    }
}
