// The record behind each Rust `Value`, which learns when LLVM deletes the value. See `handle.rs`.
//
// It is a `CallbackVH`, LLVM's value handle with a hook for deletion. The hook clears the record,
// so that Rust panics on a later use, and does not follow a dangling pointer.

#include <llvm-c/Core.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Value.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Support/Allocator.h>

using namespace llvm;

// `handle.rs` has the same layout.
struct Record {
  Value *value;
  LLVMValueKind kind;
  // 0 unless the value is an instruction or a constant expression.
  int opcode;
};

namespace {

struct Tracker final : CallbackVH {
  Record record;

  Tracker(Value *value, Record record) : CallbackVH(value), record(record) {}
  void deleted() override;
};

// Like the thread's context, this is never freed, so a record outlives every Rust handle.
struct Trackers {
  DenseMap<Value *, Tracker *> live;
  BumpPtrAllocator memory;
};

Trackers &trackers() {
  thread_local auto *own = new Trackers;
  return *own;
}

// A new value at the same address will get a new record.
void Tracker::deleted() {
  trackers().live.erase(record.value);
  record.value = nullptr;
  CallbackVH::deleted();
}

int opcode_of(LLVMValueRef value, LLVMValueKind kind) {
  if (kind == LLVMInstructionValueKind)
    return LLVMGetInstructionOpcode(value);
  return kind == LLVMConstantExprValueKind ? LLVMGetConstOpcode(value) : 0;
}

} // namespace

extern "C" Record *sluice_track(Value *value) {
  if (!value)
    return nullptr;
  Trackers &all = trackers();
  Tracker *&tracker = all.live[value];
  if (!tracker) {
    LLVMValueKind kind = LLVMGetValueKind(wrap(value));
    tracker = new (all.memory) Tracker(value, {value, kind, opcode_of(wrap(value), kind)});
  }
  return &tracker->record;
}
