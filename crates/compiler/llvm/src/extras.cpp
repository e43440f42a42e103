// C wrappers, for Rust to call, of the few utilities that only LLVM's C++ interface offers.

#include <llvm-c/Core.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

using namespace llvm;

namespace {

// A function's loops and their scalar evolution, with the analyses that those need.
struct LoopAnalyses {
  explicit LoopAnalyses(Function &function)
      : library_facts(function.getParent()->getTargetTriple()), library(library_facts),
        assumptions(function), dominators(function), loops(dominators),
        evolution(function, library, assumptions, dominators, loops) {}

  TargetLibraryInfoImpl library_facts;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops;
  ScalarEvolution evolution;
};

} // namespace

extern "C" {

Function *sluice_clone_function(Function *function) {
  ValueToValueMapTy map;
  return CloneFunction(function, map);
}

bool sluice_inline_call(CallBase *call) {
  InlineFunctionInfo info;
  return InlineFunction(*call, info, /*MergeAttributes=*/true).isSuccess();
}

// Returns the call that replaces the blocks, or null if they cannot be outlined.
Value *sluice_outline(BasicBlock *const *first, size_t count) {
  SmallSetVector<BasicBlock *, 16> blocks(first, first + count), exits;
  for (BasicBlock *block : blocks)
    for (BasicBlock *to : successors(block))
      if (!blocks.contains(to))
        exits.insert(to);
  // The extractor would make an output of each phi at an exit, even of one that gets the same value
  // by every edge from the blocks.
  for (BasicBlock *exit : exits) {
    SmallSetVector<BasicBlock *, 16> inside;
    for (BasicBlock *from : predecessors(exit))
      if (blocks.contains(from))
        inside.insert(from);
    blocks.insert(SplitBlockPredecessors(exit, inside.getArrayRef(), ""));
  }
  CodeExtractorAnalysisCache cache(*blocks[0]->getParent());
  Function *function = CodeExtractor(blocks.getArrayRef()).extractCodeRegion(cache);
  return function ? function->user_back() : nullptr;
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

// The C interface can only add fast-math flags.
void sluice_make_strict(Instruction *instruction) {
  if (isa<FPMathOperator>(instruction))
    instruction->copyFastMathFlags(FastMathFlags());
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
  value->setLinkage(GlobalValue::ExternalLinkage);
}

void sluice_define_elsewhere(GlobalObject *value) {
  value->setLinkage(GlobalValue::AvailableExternallyLinkage);
  value->setVisibility(GlobalValue::DefaultVisibility);
  value->setDSOLocal(false);
}

// Sets each count to the most times that the loop with that header can run, or to 0 if no 32-bit
// constant bounds that.
void sluice_trip_counts(Function *function, BasicBlock *const *headers, unsigned *counts,
                        size_t loop_count) {
  LoopAnalyses analyses(*function);
  for (size_t index = 0; index < loop_count; index++)
    if (Loop *loop = analyses.loops.getLoopFor(headers[index]))
      counts[index] = analyses.evolution.getSmallConstantMaxTripCount(loop);
}

// Sets each count to a value that says how often the loop with that header takes its back edge,
// and that is computed before the loop. A count stays as it is if there is no such value.
void sluice_emit_back_edge_counts(Function *function, BasicBlock *const *headers, Value **counts,
                                  size_t loop_count) {
  LoopAnalyses analyses(*function);
  SCEVExpander expander(analyses.evolution, "count");
  for (size_t index = 0; index < loop_count; index++) {
    Loop *loop = analyses.loops.getLoopFor(headers[index]);
    if (!loop || !loop->getLoopPreheader())
      continue;
    const SCEV *count = analyses.evolution.getBackedgeTakenCount(loop);
    Instruction *place = loop->getLoopPreheader()->getTerminator();
    if (!isa<SCEVCouldNotCompute>(count) && expander.isSafeToExpandAt(count, place))
      counts[index] = expander.expandCodeFor(count, count->getType(), place);
  }
}

// Unrolls the innermost loops with these headers, which may have several exits. If the trip count
// of a loop's latch is known only at run time, a remainder loop runs the iterations left over.
void sluice_unroll_loops(Function *function, BasicBlock *const *headers, size_t loop_count,
                         unsigned copies) {
  LoopAnalyses analyses(*function);
  auto &[library_facts, library, assumptions, dominators, loops, evolution] = analyses;
  TargetTransformInfo costs(function->getDataLayout());
  OptimizationRemarkEmitter remarks(function);
  for (Loop *outer : SmallVector<Loop *>(loops.begin(), loops.end()))
    simplifyLoop(outer, &dominators, &loops, &evolution, &assumptions, nullptr, false);
  for (Loop *outer : loops)
    formLCSSARecursively(*outer, dominators, &loops, &evolution);
  for (BasicBlock *header : ArrayRef(headers, loop_count)) {
    Loop *loop = loops.getLoopFor(header);
    BasicBlock *latch = loop && loop->isInnermost() ? loop->getLoopLatch() : nullptr;
    if (!latch || !loop->isLoopExiting(latch) || loop->getHeader() != header)
      continue;
    UnrollLoopOptions options{};
    options.Count = copies;
    options.Runtime = evolution.getSmallConstantTripCount(loop, latch) == 0 &&
                      evolution.getSmallConstantTripMultiple(loop, latch) % copies != 0;
    options.RuntimeUnrollMultiExit = true;
    options.SCEVExpansionBudget = SCEVCheapExpansionBudget;
    UnrollLoop(loop, options, &loops, &evolution, &dominators, &assumptions, &costs, &remarks,
               true);
  }
}

// A metadata node, wrapped as a value. A node for `llvm.loop` must be distinct, and be its own
// first operand.
Value *sluice_node(LLVMContext *context, Value *const *elements, size_t count, bool is_loop) {
  SmallVector<Metadata *> operands(is_loop ? 1 : 0);
  for (Value *element : ArrayRef(elements, count))
    operands.push_back(unwrap(LLVMValueAsMetadata(wrap(element))));
  if (!is_loop)
    return MetadataAsValue::get(*context, MDNode::get(*context, operands));
  MDNode *node = MDNode::getDistinct(*context, operands);
  node->replaceOperandWith(0, node);
  return MetadataAsValue::get(*context, node);
}

Value *sluice_text(LLVMContext *context, const char *start, size_t length) {
  return MetadataAsValue::get(*context, MDString::get(*context, {start, length}));
}

Value *sluice_object_metadata(GlobalObject *object, unsigned kind) {
  MDNode *node = object->getMetadata(kind);
  return node ? MetadataAsValue::get(object->getContext(), node) : nullptr;
}

void sluice_remove_metadata(Instruction *instruction, unsigned kind) {
  instruction->setMetadata(kind, nullptr);
}

bool sluice_can_cast(LLVMOpcode opcode, Type *from, Type *to) {
  static constexpr std::pair<LLVMOpcode, Instruction::CastOps> CASTS[] = {
#define HANDLE_CAST_INST(number, name, type) {LLVM##name, Instruction::name},
#include <llvm/IR/Instruction.def>
  };
  return any_of(CASTS, [&](auto cast) {
    return cast.first == opcode && CastInst::castIsValid(cast.second, from, to);
  });
}

bool sluice_can_index(Type *type, Value *const *indices, size_t count) {
  return GetElementPtrInst::getIndexedType(type, ArrayRef(indices, count));
}

// Declares an intrinsic in the module of `caller`. Returns null if there is none of that name, or
// if it is not overloaded on exactly `count` types, which LLVM would not check.
Function *sluice_declare_intrinsic(Function *caller, const char *name, size_t length,
                                   Type *const *types, size_t count) {
  Intrinsic::ID id = Intrinsic::lookupIntrinsicID({name, length});
  if (id == Intrinsic::not_intrinsic)
    return nullptr;
  SmallVector<Intrinsic::IITDescriptor> table;
  Intrinsic::getIntrinsicInfoTableEntries(id, table);
  size_t overloads = count_if(table, [](const Intrinsic::IITDescriptor &entry) {
    using Entry = Intrinsic::IITDescriptor;
    return entry.Kind == Entry::VecOfAnyPtrsToElt ||
           (entry.Kind == Entry::Argument && entry.getArgumentKind() != Entry::AK_MatchType);
  });
  if (overloads != count)
    return nullptr;
  return Intrinsic::getOrInsertDeclaration(caller->getParent(), id, ArrayRef(types, count));
}

unsigned sluice_operand_bits(Instruction *user, unsigned index, bool is_signed) {
  Value *operand = unwrap(LLVMGetOperand(wrap(user), index));
  return is_signed ? ComputeMaxSignificantBits(operand, user->getDataLayout())
                   : computeKnownBits(operand, user->getDataLayout()).countMaxActiveBits();
}

bool sluice_is_valid_function(Function *function) { return !verifyFunction(*function, &errs()); }

LLVMValueRef sluice_atomic_add_float(LLVMBuilderRef builder, LLVMValueRef pointer,
                                     LLVMValueRef value) {
  return LLVMBuildAtomicRMW(builder, LLVMAtomicRMWBinOpFAdd, pointer, value,
                            LLVMAtomicOrderingMonotonic, false);
}

// Has the passes over `module`'s context leave out the one called `name`, or none if that is null.
// Each thread has a context of its own.
void sluice_skip_pass(Module *module, const char *name) {
  struct Gate : OptPassGate {
    std::string skipped;
    bool shouldRunPass(StringRef pass, StringRef) const override { return pass != skipped; }
    bool isEnabled() const override { return !skipped.empty(); }
  };
  static thread_local Gate gate;
  gate.skipped = name ? name : "";
  module->getContext().setOptPassGate(gate);
}

bool sluice_read_all(Module *module) { return !errorToBool(module->materializeAll()); }

bool sluice_may_read_memory(Instruction *instruction) { return instruction->mayReadFromMemory(); }

bool sluice_is_speculatable(Instruction *instruction) {
  return isSafeToSpeculativelyExecute(instruction, nullptr, nullptr, nullptr, nullptr,
                                      /*UseVariableInfo=*/true, /*IgnoreUBImplyingAttrs=*/false);
}

bool sluice_has_side_effects(Instruction *instruction) { return instruction->mayHaveSideEffects(); }
}
