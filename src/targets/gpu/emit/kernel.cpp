#include "targets/gpu/emit/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "runtime/abi.h"
#include "runtime/device/abi.h"
#include "targets/gpu/emit/kernel_body.hpp"
#include "targets/gpu/emit/words.hpp"
#include "transform/editing.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using codegen::Printer;

constexpr std::string_view kExchange = "  LV_SHARED long exchange[2][LV_BLOCK / LV_WARP];\n";

constexpr std::string_view kRooms = R"(#if LV_SHARED_SCRATCH
  LV_SHARED LV_ALIGNED(16) char room[LV_SHARED_SCRATCH];
  LV_LOCAL char* team_room = room + LV_TEAM_RANK * (team_bytes + LV_TEAM * lane_bytes);
#else
  LV_GLOBAL char* team_room =
      scratch + (LV_BLOCK_RANK * (LV_BLOCK / LV_TEAM) + LV_TEAM_RANK) * (team_bytes + LV_TEAM * lane_bytes);
#endif
  LV_SCRATCH char* lane_room = team_room + team_bytes + LV_LANE * lane_bytes;
)";

class KernelWriter {
 public:
  KernelWriter(const Printer& host, const NodePtr& nest, const Surroundings& surroundings)
      : host_(host),
        nest_(nest),
        surroundings_(surroundings),
        body_(nest, surroundings, kernel_),
        printer_(host.program, body_.target()) {}

  Kernel write() {
    codegen::Writer& out = printer_.out;
    const bool may_fail = analysis::effects_of(nest_).may_fail;
    printer_.scopes.emplace_back();
    out.begin_function();
    define_parameters();
    kernel_.flags = (may_fail ? LEVADA_MAY_FAIL : 0) | (body_.has_teams() ? LEVADA_HAS_TEAMS : 0) |
                    (nest_->schedule()->searches ? LEVADA_SEARCHES : 0);
    if (may_fail)
      out.line("int failure = -1; long iteration = 0, reported[{}] = {{0}};",
               std::max(most_reported(), 1));
    if (nest_->schedule()->searches) out.line("unsigned rounds = 0;");
    printer_.block("", [&] { print_node(printer_, *nest_); });
    out.line("done:;");
    if (may_fail) report_failure();
    report_results();

    const bool has_scratch = kernel_.for_team.bytes != 0 || kernel_.for_lane.bytes != 0;
    const std::string lines = out.end_bare_function();
    kernel_.source = fmt::format("{}LV_KERNEL(LV_BLOCK) kernel_main(\n    {}) {{\n{}{}{}}}\n",
                                 printer_.prelude.text(), fmt::join(parameters_, ",\n    "),
                                 body_.has_teams() || !kernel_.results.empty() ? kExchange : "",
                                 has_scratch ? kRooms : "", lines);
    kernel_.failures = std::move(printer_.failures);
    return std::move(kernel_);
  }

 private:
  void define_parameters() {
    std::map<Container, Usage> usage = outer_usage(nest_);
    const analysis::Effects effects = analysis::effects_of(nest_);
    for (Container taken : effects.addressed) {
      if (!effects.defined.contains(taken)) usage.try_emplace(taken);
    }
    std::map<Symbol, DType> symbols;
    for (Symbol used : analysis::symbols_used_in(nest_)) symbols.emplace(used, DType::Int64);
    for_each_node(nest_, [&](const NodePtr& node) {
      for_each_operand(*node, [&](const Value& root) {
        for_each_value(root, [&](const Value& value) {
          if (const auto* used = value.as<Use>()) symbols[used->symbol] = value.dtype();
        });
      });
    });
    for (Symbol own : analysis::symbols_defined_in(nest_)) symbols.erase(own);

    for (const auto& [container, how] : usage) {
      if (host_.storage(container).is_register) continue;
      define_array(container, usage);
      for (const Expr& stride : host_.storage(container).strides) {
        for (Symbol used : stride.symbols()) symbols.emplace(used, DType::Int64);
      }
    }
    parameters_.emplace_back("LV_GLOBAL long* report, LV_GLOBAL char* scratch");
    for (std::size_t n = 0; n < kernel_.arrays.size(); ++n)
      parameters_.push_back(fmt::format("long offset{}", n));
    for (const auto& [symbol, dtype] : symbols)
      printer_.scopes.back().symbols.emplace(
          symbol, declare_parts(printer_, "s", receive(use(symbol, dtype))));
    const std::vector<Accumulator> accumulators = accumulators_of(*nest_);
    for (const auto& [container, how] : usage) {
      if (!host_.storage(container).is_register) continue;
      const auto total = std::ranges::find(accumulators, container, &Accumulator::container);
      if (total != accumulators.end()) kernel_.results.push_back(*total);
      define_register(printer_, container,
                      total == accumulators.end() ? receive(load({container, {}}))
                                                  : codegen::Graph(printer_).value(identity(
                                                        total->combiner, container.dtype)));
    }
    parameters_.emplace_back("long team_bytes, long lane_bytes");
  }

  // A compiler may move an access through a restricted pointer past a barrier.
  void define_array(Container array, const std::map<Container, Usage>& usage) {
    const bool is_written = usage.at(array).writes;
    const bool is_restricted =
        !(is_written && (body_.has_teams() || std::ranges::count(accumulators_of(*nest_), array,
                                                                 &Accumulator::container) > 0)) &&
        std::ranges::none_of(usage, [&](const auto& other) {
          return other.first != array && (is_written || other.second.writes) &&
                 surroundings_.aliasing.may_overlap(array, other.first);
        });
    const std::size_t number = kernel_.arrays.size();
    kernel_.arrays.push_back(array);
    parameters_.push_back(fmt::format("{}LV_GLOBAL char* {}buffer{}", is_written ? "" : "const ",
                                      is_restricted ? "LV_RESTRICT " : "", number));
    const std::string type = "LV_GLOBAL " + codegen::pointer_type(array.dtype);
    const codegen::Variable data =
        printer_.out.declare("a", type, fmt::format("({0})(buffer{1} + offset{1})", type, number));
    printer_.scopes.back().containers.emplace(
        array, codegen::Storage{
                   .data = {data}, .strides = host_.storage(array).strides, .space = "LV_GLOBAL "});
  }

  codegen::Scalar receive(const Value& scalar) {
    kernel_.scalars.push_back(scalar);
    const int first = words_;
    for (; words_ < first + word_count(scalar.dtype()); ++words_)
      parameters_.push_back(fmt::format("long word{}", words_));
    return from_words(printer_, scalar.dtype(),
                      [&](int part) { return fmt::format("word{}", first + part); });
  }

  int most_reported() const {
    std::size_t most = 0;
    for_each_node(nest_, [&](const NodePtr& node) {
      if (const auto* check = node->as<Check>())
        most = std::max(most, check->failure.values.size());
      if (const auto* raise = node->as<Raise>())
        most = std::max(most, raise->failure.values.size());
    });
    return static_cast<int>(most);
  }

  void report_failure() {
    constexpr int kBits = LEVADA_PAYLOAD_BITS;
    codegen::Writer& out = printer_.out;
    printer_.block("if (failure >= 0)", [&] {
      out.line("unsigned long key = (unsigned long)(iteration < {0}L ? iteration : {0}L) << {1};",
               (1L << (64 - kBits)) - 2, kBits);
      out.line("LV_LOWER(report, key | failure);");
      for (int piece = 0; piece < 3 * most_reported(); ++piece)
        out.line("LV_LOWER(report + {}, key | ((unsigned long)reported[{}] >> {} & {}));",
                 1 + piece, piece / 3, piece % 3 * kBits, (1 << kBits) - 1);
    });
  }

  void report_results() {
    std::vector<std::string> words;
    for (const auto& [container, combiner] : kernel_.results) {
      const codegen::Scalar place = element(printer_, {container, {}});
      combine_across(printer_, place, combiner, "LV_BLOCK", "LV_RANK");
      std::ranges::copy(to_words(printer_, place), std::back_inserter(words));
    }
    for (std::size_t n = 0; n < words.size(); ++n)
      printer_.out.line("if (LV_RANK == 0) report[{} + LV_BLOCK_RANK * {}] = {};",
                        LEVADA_REPORT_WORDS + n, words.size(), words[n]);
  }

  const Printer& host_;
  NodePtr nest_;
  const Surroundings& surroundings_;
  Kernel kernel_;
  KernelBody body_;
  Printer printer_;
  std::vector<std::string> parameters_;
  int words_ = 0;
};

}  // namespace

Surroundings::Surroundings(const Function& function)
    : aliasing(function), layouts(transform::layouts_of(function)) {}

Kernel write_kernel(const Printer& host, const NodePtr& nest, const Surroundings& surroundings) {
  return KernelWriter(host, nest, surroundings).write();
}

}  // namespace levada::gpu
