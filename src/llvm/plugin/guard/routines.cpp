#include <llvm/IR/Module.h>

#include "llvm/plugin/guard/facts.hpp"

namespace levada::plugin {

llvm::Function* routine_for(llvm::CallBase& call, std::size_t part) {
  llvm::IRBuilder<> builder(call.getContext());
  const auto passed_as = [&](llvm::Type* type) {
    return type->isFloatingPointTy() ? type : builder.getInt64Ty();
  };
  llvm::Type* whole = call.getType();
  llvm::Type* wanted =
      whole->isStructTy() ? whole->getStructElementType(part) : whole->getScalarType();
  std::vector<llvm::Type*> parameters;
  for (const llvm::Value* argument : call.args())
    if (!llvm::isa<llvm::Constant>(argument)) parameters.push_back(passed_as(argument->getType()));

  llvm::Function& host = *call.getFunction();
  auto* routine = llvm::Function::Create(
      llvm::FunctionType::get(passed_as(wanted), parameters, false),
      llvm::GlobalValue::InternalLinkage, host.getName() + ".levada.call", host.getParent());
  for (const llvm::Attribute& attribute : host.getAttributes().getFnAttrs())
    if (attribute.isStringAttribute()) routine->addFnAttr(attribute);
  builder.SetInsertPoint(llvm::BasicBlock::Create(call.getContext(), "", routine));

  auto* copy = llvm::cast<llvm::CallBase>(call.clone());
  copy->dropUnknownNonDebugMetadata();
  copy->setDebugLoc({});
  auto* given = routine->arg_begin();
  for (llvm::Use& argument : copy->args()) {
    llvm::Type* type = argument->getType();
    if (llvm::isa<llvm::Constant>(argument)) continue;
    argument.set(type->isPointerTy() ? builder.CreateIntToPtr(given, type)
                                     : builder.CreateTruncOrBitCast(given, type));
    ++given;
  }
  llvm::Value* result = builder.Insert(copy);
  if (whole->isStructTy()) result = builder.CreateExtractValue(result, static_cast<unsigned>(part));
  if (whole->isVectorTy()) result = builder.CreateExtractElement(result, part);
  builder.CreateRet(builder.CreateZExtOrBitCast(result, passed_as(wanted)));
  return routine;
}

}  // namespace levada::plugin
