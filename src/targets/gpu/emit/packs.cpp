#include "targets/gpu/emit/packs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using codegen::Printer;
using transform::ArrayAccess;

constexpr int kPackBytes = 16;
/// The most work in all the copies of the body. Past it, memory is not what the loop waits for.
constexpr int kMostPackCost = 512;

void bind(Printer& printer, Symbol symbol, const codegen::Variable& variable) {
  printer.scopes.back().symbols.insert_or_assign(symbol, codegen::Parts{variable});
}

}  // namespace

std::optional<Packs> Packs::plan(const Printer& printer, const Loop& loop,
                                 const analysis::Aliasing& aliasing,
                                 const std::vector<Accumulator>& atomic) {
  int cost = 1;
  for (const NodePtr& node : nodes_of(loop.body)) {
    const bool is_register =
        node->as<Allocate>() && node->as<Allocate>()->placement == Placement::Register;
    if (!node->as<Let>() && !node->as<Store>() && !is_register) return std::nullopt;
    for_each_operand(*node, [&](const Value& value) { cost += analysis::cost_of(value); });
  }
  const std::set<Symbol> lets = analysis::symbols_defined_in(loop.body);
  const auto offset_of = [&](const Memlet& element) {
    Expr offset;
    for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis)
      offset = offset + element.subscripts[axis] * printer.storage(element.container).strides[axis];
    return offset;
  };

  Packs packs(loop);
  int widest = 1;
  const std::vector<ArrayAccess> accesses = transform::array_accesses({loop.body});
  for (const ArrayAccess& access : accesses) {
    const Container array = access.element.container;
    const Expr offset = offset_of(access.element);
    if (transform::unit_slope(offset, loop.index) != 1 || uses_any(offset, lets) ||
        std::ranges::count(atomic, array, &Accumulator::container) > 0)
      continue;
    for (const ArrayAccess& other : accesses) {
      if (other.element == access.element) continue;
      const bool is_same = other.element.container == array;
      // Neighbors cannot both be aligned.
      if (is_same && (offset_of(other.element) - offset).as_constant()) return std::nullopt;
      if ((access.writes || other.writes) &&
          (is_same || aliasing.may_overlap(array, other.element.container)))
        return std::nullopt;
    }
    if (std::ranges::count(packs.streams_, access.element, &Stream::element) == 0)
      packs.streams_.push_back({access.element});
    widest = std::max(widest, size_in_bytes(array.dtype));
  }
  for (const NodePtr& node : nodes_of(loop.body)) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      const auto stream = std::ranges::find(
          packs.streams_, Memlet{access.container, *access.subscripts}, &Stream::element);
      if (stream == packs.streams_.end()) return;
      stream->is_read |= !stream->is_written && (!access.writes || access.combine);
      stream->is_written |= access.writes;
    });
  }
  packs.width_ = kPackBytes / widest;
  while (packs.width_ > 1 && packs.width_ * cost > kMostPackCost) packs.width_ /= 2;
  if (packs.streams_.empty() || (packs.width_ == 1 && widest < kPackBytes)) return std::nullopt;
  return packs;
}

void Packs::print(Printer& printer, const std::string& from, const std::string& end,
                  std::string_view first, std::string_view count, bool may_unroll,
                  const std::function<void(const std::string&)>& after) const {
  printer.block("", [&] {
    bind(printer, loop_.index, printer.out.declare("x", "long", from));
    std::vector<std::string> misfits;
    for (const Stream& stream : streams_)
      misfits.push_back(fmt::format("(unsigned long){} % {}", address_of(printer, stream.element),
                                    bytes(stream)));
    const std::string misfit =
        printer.out.declare("x", "long", fmt::to_string(fmt::join(misfits, " | "))).name;
    printer.scopes.back().expressions.clear();
    const std::string stop =
        printer.out
            .declare("x", "long",
                     fmt::format("{0} == 0 && {1} < {2} ? {2} - (({2} - {1}) & {3}) : {1}", misfit,
                                 from, end, width_ - 1))
            .name;
    const codegen::Variable index = printer.out.variable("i", "long");
    if (!may_unroll) printer.out.line("#pragma unroll 1");
    printer.block(fmt::format("for (long {0} = {1} + {2} * {3}; {0} < {4}; {0} += {2} * {5})",
                              index.name, from, width_, first, stop, count),
                  [&] {
                    print_pack(printer, index);
                    after(index.name);
                  });
    printer.out.line("{} = {};", from, stop);
  });
}

void Packs::print_pack(Printer& printer, const codegen::Variable& index) const {
  codegen::Writer& out = printer.out;
  bind(printer, loop_.index, index);
  // No other name in the kernel is this new.
  Names names = printer.program.names;
  std::vector<Container> packed;
  std::vector<std::string> stores;
  for (const Stream& stream : streams_) {
    const DType dtype = stream.element.container.dtype;
    const std::string name = out.fresh_name("pack");
    out.line("typedef struct LV_ALIGNED({}) {{ {} at[{}]; }} {}_type;", bytes(stream),
             codegen::storage_type(dtype), width_ * (is_complex(dtype) ? 2 : 1), name);
    const std::string place =
        fmt::format("*({}{}_type*){}", printer.storage(stream.element.container).space, name,
                    address_of(printer, stream.element));
    out.line("{0}_type {0}{1};", name, stream.is_read ? " = " + place : "");
    if (stream.is_written) stores.push_back(fmt::format("{} = {};", place, name));
    codegen::Variable elements = out.variable("a", "");
    elements.place = name + ".at";
    printer.scopes.back().containers.emplace(packed.emplace_back(names.container(dtype)),
                                             codegen::Storage{.data = {elements}, .strides = {1}});
  }
  for (int lane = 0; lane < width_; ++lane) {
    const NodePtr body = rewrite_tree(
        loop_.body, {.memlet = [&](const Memlet& memlet) {
          const auto stream = std::ranges::find(streams_, memlet, &Stream::element);
          return stream == streams_.end() ? memlet
                                          : Memlet{packed[stream - streams_.begin()], {lane}};
        }});
    printer.block("", [&] {
      print_body(printer, substitute(body, {{loop_.index, Expr(loop_.index) + lane}}));
    });
  }
  for (const std::string& store : stores) out.line("{}", store);
}

}  // namespace levada::gpu
