// Gives the functions that Sluice's compiler makes the debug information that code generation
// needs.
//
// Such a function holds instructions with source locations, but has no `DISubprogram` of its own.
// *Rooting* gives it one, and makes each location appear to be inlined into it. *Flattening*, for
// PTX, gives it one and keeps only the file, line and column of each location.

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace {

// The source function from which the code of `function` came: the outermost one in the first
// location that it has.
DISubprogram *origin(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (DILocation *location = instruction.getDebugLoc())
      return location->getInlinedAtScope()->getSubprogram();
  return nullptr;
}

// Gives `function` an artificial `DISubprogram`, with the file, line and type of `like`.
DISubprogram *describe(Function &function, DISubprogram *like, DICompileUnit *unit) {
  DIBuilder builder(*function.getParent(), true, unit);
  DISubprogram *made = builder.createFunction(
      like->getFile(), function.getName(), "", like->getFile(), like->getLine(), like->getType(),
      like->getLine(), DINode::FlagArtificial, like->getSPFlags());
  builder.finalizeSubprogram(made);
  function.setSubprogram(made);
  return made;
}

// Maps every location in `function` through `move`. A call that has none gets line 0, because the
// verifier requires one of calls that could be inlined.
void relocate(Function &function, function_ref<DILocation *(DILocation *)> move) {
  DILocation *nowhere = DILocation::get(function.getContext(), 0, 0, function.getSubprogram());
  for (Instruction &instruction : instructions(function)) {
    if (DILocation *location = instruction.getDebugLoc())
      instruction.setDebugLoc(move(location));
    else if (isa<CallBase>(instruction))
      instruction.setDebugLoc(nowhere);
    updateLoopMetadataDebugLocations(instruction, [&](Metadata *fact) -> Metadata * {
      return isa_and_nonnull<DILocation>(fact) ? move(cast<DILocation>(fact)) : fact;
    });
  }
}

} // namespace

extern "C" {

void sluice_forget_locations(Function *function) { stripDebugInfo(*function); }

bool sluice_has_locations(Module *module) { return !module->debug_compile_units().empty(); }

void sluice_root_locations(Module *module) {
  if (!sluice_has_locations(module))
    return;
  LLVMContext &context = module->getContext();
  for (Function &function : *module) {
    DISubprogram *source = function.getSubprogram() ? nullptr : origin(function);
    if (!source)
      continue;
    DISubprogram *own = describe(function, source, source->getUnit());
    DILocation *call = DILocation::getDistinct(context, source->getLine(), 0, own);
    DenseMap<const MDNode *, MDNode *> cache;
    relocate(function, [&](DILocation *from) {
      DILocation *calls = DebugLoc::appendInlinedAt(from, call, context, cache);
      return DILocation::get(context, from->getLine(), from->getColumn(), from->getScope(), calls);
    });
  }
}

void sluice_flatten_locations(Module *module) {
  if (!sluice_has_locations(module))
    return;
  LLVMContext &context = module->getContext();
  DICompileUnit *old = *module->debug_compile_units_begin();
  module->getNamedMetadata("llvm.dbg.cu")->clearOperands();
  DIBuilder builder(*module);
  DICompileUnit *unit =
      builder.createCompileUnit(old->getSourceLanguage(), old->getFile(), "", true, "", 0, "",
                                DICompileUnit::DebugDirectivesOnly);
  for (Function &function : *module) {
    DISubprogram *source = origin(function);
    function.setSubprogram(nullptr);
    if (!source)
      continue;
    DISubprogram *own = describe(function, source, unit);
    relocate(function, [&](DILocation *from) {
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a node's header does lie before it.
      DIScope *scope = builder.createLexicalBlockFile(own, from->getFile());
      return DILocation::get(context, from->getLine(), from->getColumn(), scope);
    });
  }
  builder.finalize();
}
}
