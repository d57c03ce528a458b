#include <fmt/core.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/GlobalValue.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <filesystem>

#include "llvm/plugin/lifter/call_kinds.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::DType;

constexpr std::int64_t kLargestSize = std::int64_t{1} << 40;

/// Locals have names only with `-g`.
std::optional<std::string> users_name(const Source& source) {
  if (source.kind != Source::Kind::Given) return std::nullopt;
  llvm::SmallVector<llvm::DbgValueInst*> calls;
  llvm::SmallVector<llvm::DbgVariableRecord*> records;
  if (!llvm::isa<llvm::Constant>(source.value)) llvm::findDbgValues(calls, source.value, &records);
  if (!records.empty()) return records.front()->getVariable()->getName().str();
  if (llvm::isa<llvm::GlobalValue, llvm::Argument>(source.value) && source.value->hasName())
    return llvm::demangle(source.value->getName());
  return std::nullopt;
}

std::string name_of(const Source& source, std::string_view what, std::size_t number) {
  const auto* argument = llvm::dyn_cast_or_null<llvm::Argument>(source.value);
  return users_name(source).value_or(argument ? fmt::format("argument_{}", argument->getArgNo() + 1)
                                              : fmt::format("{}_{}", what, number + 1));
}

ir::Symbol new_input(Context& context, const Source& source, DType dtype) {
  const ir::Symbol symbol = context.sketch.names.symbol();
  std::vector<lift::Input>& inputs = context.sketch.inputs;
  const bool is_routine = source.kind == Source::Kind::Routine;
  inputs.push_back({symbol, dtype,
                    name_of(source, is_routine ? "function" : "number", inputs.size()),
                    is_routine ? ir::Role::Handle : ir::Role::Data});
  context.lifted.inputs.emplace(symbol, source);
  return symbol;
}

}  // namespace

DType dtype_of(const llvm::Value* value) {
  if (const auto dtype = dtype_for(value->getType())) return *dtype;
  throw lift::Unliftable("it computes with a type that Levada does not have");
}

llvm::Value* resolved(Context& context, llvm::Value* value) {
  value = context.census.plain(value);
  const Steady* steady = context.census.steady(value);
  if (!steady) return value;
  const std::size_t number = source_of(context, steady->load)->first;
  std::vector<llvm::Value*>& equals = context.lifted.readings[number].equals;
  for (llvm::Value* initial : steady->initial)
    if (std::ranges::count(equals, initial) == 0) equals.push_back(initial);
  return steady->load;
}

std::optional<Source> source_of(Context& context, llvm::Value* value) {
  if (!context.census.is_inside(value)) return Source{Source::Kind::Given, value};
  if (!context.census.is_hoisted(value)) return std::nullopt;
  auto* load = llvm::cast<llvm::LoadInst>(value);
  const Address address = address_of(context, load->getPointerOperand());
  if (context.sketch.bases[address.base].kind != lift::Base::Kind::Fixed ||
      !context.sketch.bets.is_invariant(address.offsets[0])) {
    context.lessons.unhoisted.insert(load);
    throw lift::Unliftable("it loads from an address that cannot be had ahead");
  }
  const Source source = reading(context, {address.base, address.offsets[0], load->getType(),
                                          context.census.is_sure(load) ? load : nullptr});
  context.hoisted.emplace(load, source.first);
  return source;
}

Source reading(Context& context, Reading wanted) {
  std::vector<Reading>& readings = context.lifted.readings;
  auto same = std::ranges::find_if(readings, [&](const Reading& other) {
    return other.base == wanted.base && other.offset == wanted.offset && other.type == wanted.type;
  });
  if (same == readings.end()) same = readings.insert(same, wanted);
  if (!same->sure) same->sure = wanted.sure;
  same->equals.insert(same->equals.end(), wanted.equals.begin(), wanted.equals.end());
  return {Source::Kind::Read, nullptr, static_cast<std::size_t>(same - readings.begin())};
}

ir::Value typed_input(Context& context, const Source& source, DType dtype) {
  if (!context.typed_inputs.contains(source))
    context.typed_inputs.emplace(source, new_input(context, source, dtype));
  return ir::use(context.typed_inputs.at(source), dtype);
}

Expr index_input(Context& context, const Source& source, unsigned bits) {
  if (!context.index_inputs.contains(source)) {
    const ir::Symbol symbol = new_input(context, source, DType::Int64);
    const std::int64_t end = bits < 64 ? std::int64_t{1} << (bits - 1) : kLargestSize;
    context.sketch.bets.declare(symbol, {-end, end - 1});
    context.index_inputs.emplace(source, symbol);
  }
  return context.index_inputs.at(source);
}

lift::BaseId fixed_base(Context& context, const Source& source) {
  const auto* call = llvm::dyn_cast_or_null<llvm::CallBase>(source.value);
  if (call && call->getCalledOperand()->getName() == "__errno_location")
    throw lift::Unliftable("it uses errno");
  for (const auto& [base, known] : context.lifted.bases)
    if (known == source) return base;
  std::vector<lift::Base>& bases = context.sketch.bases;
  context.lifted.bases.emplace(bases.size(), source);
  bases.push_back({lift::Base::Kind::Fixed,
                   name_of(source, "array", bases.size()),
                   0,
                   {},
                   users_name(source).has_value()});
  return bases.size() - 1;
}

bool is_in_library(const llvm::DILocation& place) {
  return place.getFilename().contains("include/c++/");
}

const llvm::DILocation* users_place(const llvm::DILocation* place) {
  while (place && place->getInlinedAt() && is_in_library(*place)) place = place->getInlinedAt();
  return place;
}

void locate(Context& context, const llvm::DILocation* place) {
  place = users_place(place);
  if (!place || place->getLine() == 0) return;
  const std::string file =
      (std::filesystem::path(place->getDirectory().str()) / place->getFilename().str())
          .lexically_normal();
  std::vector<std::string>& files = context.sketch.files;
  auto known = std::ranges::find(files, file);
  if (known == files.end()) known = files.insert(known, file);
  context.out.location = {static_cast<std::uint32_t>(known - files.begin()), place->getLine()};
  context.lifted.places.try_emplace({file, place->getLine()}, place);
}

}  // namespace levada::plugin
