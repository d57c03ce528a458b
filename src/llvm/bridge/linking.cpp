#include "llvm/bridge/linking.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include "llvm/exchange.hpp"
#include "llvm/plugin/backend.hpp"

namespace levada::plugin {
namespace {

/// The loops are optimized already. Another try would cost time, and warn of those that stay
/// scalar.
void settle_loops(llvm::Function& function) {
  llvm::LLVMContext& context = function.getContext();
  llvm::Metadata* const leave =
      llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.disable_nonforced"));
  llvm::DenseMap<llvm::MDNode*, llvm::MDNode*> settled;
  for (llvm::BasicBlock& block : function) {
    llvm::Instruction& end = *block.getTerminator();
    llvm::MDNode* const loop = end.getMetadata(llvm::LLVMContext::MD_loop);
    if (loop == nullptr) continue;
    llvm::MDNode*& made = settled[loop];
    if (made == nullptr) {
      made = llvm::MDNode::getDistinct(context, {nullptr, leave});
      made->replaceOperandWith(0, made);
    }
    end.setMetadata(llvm::LLVMContext::MD_loop, made);
  }
}

/// What the user asks of all code, such as frame pointers or a hardened stack, holds for ours.
void follow_host(llvm::Function& function, const llvm::Function& host) {
  for (const char* name : {"frame-pointer", "probe-stack", "stack-probe-size", "no-jump-tables",
                           "stack-protector-buffer-size", "stackrealign", "denormal-fp-math"}) {
    if (host.hasFnAttribute(name)) function.addFnAttr(host.getFnAttribute(name));
  }
  for (const auto kind : {llvm::Attribute::NoRedZone, llvm::Attribute::FnRetThunkExtern}) {
    if (host.hasFnAttribute(kind)) function.addFnAttr(kind);
  }
}

bool is_plain_definition(const llvm::GlobalValue& global) {
  return !global.isDeclaration() && !global.hasAppendingLinkage();
}

std::unique_ptr<llvm::Module> read_unit(const std::filesystem::path& file,
                                        const llvm::Function& host) {
  const std::string bytes = read_file(file);
  auto parsed = llvm::parseBitcodeFile({bytes, "levada"}, host.getContext());
  if (!parsed) throw Refusal(llvm::toString(parsed.takeError()));
  std::unique_ptr<llvm::Module> unit = std::move(*parsed);
  for (const char* name : {"llvm.module.flags", "llvm.ident"}) {
    if (llvm::NamedMDNode* node = unit->getNamedMetadata(name)) node->eraseFromParent();
  }
  for (llvm::GlobalValue& global : unit->global_values()) {
    if (!is_plain_definition(global) || global.getName().starts_with(exchange::kSharedPrefix))
      continue;
    global.setLinkage(llvm::GlobalValue::InternalLinkage);
    // So that a debugger or a profiler shows whose loop it is.
    global.setName(llvm::GlobalValue::dropLLVMManglingEscape(host.getName()).str() + ".levada." +
                   global.getName().str());
  }
  for (llvm::Function& function : *unit) {
    if (function.isDeclaration()) continue;
    settle_loops(function);
    follow_host(function, host);
  }
  return unit;
}

/// The runtime's symbols are weak, and a weak reference takes nothing from an archive. So the
/// object also names a function that both the runtime and the C library have, and never calls it.
void ask_for_runtime(llvm::Module& module) {
  constexpr llvm::StringLiteral kRequest = ".globl __toascii_l";
  if (!llvm::StringRef(module.getModuleInlineAsm()).contains(kRequest))
    module.appendModuleInlineAsm(kRequest);
}

llvm::FunctionCallee declare_weak(llvm::Module& module, const char* name,
                                  llvm::ArrayRef<llvm::Type*> parameters) {
  if (llvm::Function* known = module.getFunction(name)) return known;
  auto* type =
      llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()), parameters, false);
  auto* function =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalWeakLinkage, name, module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setDoesNotThrow();
  return function;
}

}  // namespace

llvm::Constant* link_nest(llvm::Module& module, const llvm::Function& host,
                          std::span<const std::filesystem::path> units, const std::string& name) {
  std::unique_ptr<llvm::Module> whole = read_unit(units.front(), host);
  for (const std::filesystem::path& unit : units.subspan(1)) {
    if (llvm::Linker::linkModules(*whole, read_unit(unit, host)))
      throw Refusal("its units do not fit together");
  }
  if (whole->getNamedGlobal(name) == nullptr || module.getNamedValue(name) != nullptr)
    throw Refusal("its name is missing or taken");
  for (llvm::GlobalValue& global : whole->global_values()) {
    if (is_plain_definition(global) && global.getName() != name)
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  whole->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(whole))) throw Refusal("it does not link");

  llvm::GlobalVariable* nest = module.getNamedGlobal(name);
  nest->setLinkage(llvm::GlobalValue::InternalLinkage);
  nest->setName("levada.nest");
  ask_for_runtime(module);
  return nest;
}

llvm::FunctionCallee declare_run(llvm::Module& module) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  llvm::Type* count = llvm::Type::getInt64Ty(module.getContext());
  return declare_weak(module, "levada_native_run", {pointer, pointer, count, pointer, pointer});
}

llvm::FunctionCallee declare_peek(llvm::Module& module) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  llvm::Type* count = llvm::Type::getInt64Ty(module.getContext());
  return declare_weak(module, "levada_native_peek", {pointer, pointer, count});
}

}  // namespace levada::plugin
