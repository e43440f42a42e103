// The few things that only LLVM's C++ interface offers. `extras.rs` documents each.

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

using namespace llvm;

extern "C" {

Function *sluice_clone_function(Function *function) {
  ValueToValueMapTy map;
  return CloneFunction(function, map);
}

bool sluice_inline_call(CallBase *call) {
  InlineFunctionInfo info;
  return InlineFunction(*call, info, /*MergeAttributes=*/true).isSuccess();
}

BasicBlock *sluice_split_before(Instruction *instruction) {
  return instruction->getParent()->splitBasicBlock(instruction);
}

void sluice_expand_constant_users(Constant *constant) {
  convertUsersOfConstantsToInstructions(constant);
}

void sluice_copy_flags(Instruction *to, Value *from) { to->copyIRFlags(from); }

void sluice_drop_poison_flags(Instruction *instruction) {
  instruction->dropPoisonGeneratingAnnotations();
}

void sluice_allow_infinities_and_nans(Instruction *instruction) {
  if (isa<FPMathOperator>(instruction)) {
    instruction->setHasNoInfs(false);
    instruction->setHasNoNaNs(false);
  }
}

void sluice_lower_atomic(Instruction *instruction) {
  if (auto *update = dyn_cast<AtomicRMWInst>(instruction))
    lowerAtomicRMWInst(update);
  else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(instruction))
    lowerAtomicCmpXchgInst(exchange);
  else if (auto *load = dyn_cast<LoadInst>(instruction))
    load->setAtomic(AtomicOrdering::NotAtomic);
  else if (auto *store = dyn_cast<StoreInst>(instruction))
    store->setAtomic(AtomicOrdering::NotAtomic);
}

void sluice_make_declaration(GlobalObject *value) {
  if (auto *function = dyn_cast<Function>(value))
    function->deleteBody();
  else
    cast<GlobalVariable>(value)->setInitializer(nullptr);
}

void sluice_trip_counts(Function *function, BasicBlock *const *headers, unsigned *counts,
                        size_t loop_count) {
  TargetLibraryInfoImpl library_facts(function->getParent()->getTargetTriple());
  TargetLibraryInfo library(library_facts);
  AssumptionCache assumptions(*function);
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  ScalarEvolution evolution(*function, library, assumptions, dominators, loops);
  for (size_t index = 0; index < loop_count; index++)
    counts[index] = evolution.getSmallConstantMaxTripCount(loops.getLoopFor(headers[index]));
}

bool sluice_read_all(Module *module) { return !errorToBool(module->materializeAll()); }

bool sluice_may_read_memory(Instruction *instruction) { return instruction->mayReadFromMemory(); }

bool sluice_has_side_effects(Instruction *instruction) { return instruction->mayHaveSideEffects(); }
}
