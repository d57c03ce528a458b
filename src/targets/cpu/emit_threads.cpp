#include <fmt/format.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "targets/cpu/emit.hpp"
#include "targets/cpu/schedule.hpp"

// A threaded loop is printed once, as a `levada_body`. It is called directly when it is small.
namespace levada::cpu {
namespace {

using codegen::Graph;
using codegen::ParallelLoop;
using codegen::Printer;
using codegen::Scalar;
using codegen::Variable;

/// In units of the least threaded work. Where a shorter loop has even work, a thread that helps
/// another loses more by moving the data between their caches than it would by waiting.
constexpr int kLongWork = 256;
constexpr int kMostReduceChunks = 64;
constexpr int kMostMapChunks = 256;
/// A vector loop is cut at multiples of this, so that only its last chunk has a scalar remainder.
constexpr int kVectorGrain = 64;
constexpr int kLongLoop = 4096;

struct Range {
  Variable begin;
  Variable end;
  int grain;  ///< The iterations in each of the pieces that the runtime shares out.
};

/// The inner loop of a nest, which is cut into parts too if the outer has few iterations. Each
/// chunk is then one part of one outer iteration.
struct InnerCut {
  ir::NodePtr loop;
  Variable parts;
};

/// The loop that is all of the body, if its range is the same each time and may be long.
ir::NodePtr inner_loop_to_cut(const ParallelLoop& parallel) {
  const std::vector<ir::NodePtr>& body = ir::nodes_of(parallel.loop.body);
  const auto is_pure_let = [](const ir::NodePtr& node) {
    return node->as<ir::Let>() && !node->as<ir::Let>()->value->reads_memory;
  };
  if (parallel.schedule.vector || body.empty() || !is_parallel(*body.back()) ||
      !std::all_of(body.begin(), body.end() - 1, is_pure_let))
    return nullptr;
  const ir::Loop& inner = *body.back()->as_loop();
  std::set<ir::Symbol> varying = analysis::symbols_defined_in(parallel.loop.body);
  varying.insert(parallel.loop.index);
  const auto varies = [&](ir::Expr bound) { return uses_any(bound, varying); };
  const bool is_short = (inner.end - inner.begin).as_constant().value_or(kLongLoop) < kLongLoop;
  return is_short || varies(inner.begin) || varies(inner.end) ? nullptr : body.back();
}

/// Narrows the chunk to its part of the inner loop, and gives the nest that runs that part.
ir::NodePtr print_inner_cut(Printer& printer, const ParallelLoop& parallel, const Range& range,
                            const InnerCut& cut) {
  codegen::Writer& out = printer.out;
  ir::Loop inner = *cut.loop->as_loop();
  const Variable from = out.declare("x", "long", print_index(printer, inner.begin));
  const Variable to = out.declare("x", "long", print_index(printer, inner.end));
  const std::string parts = out.read(cut.parts);
  printer.block(fmt::format("if (__builtin_expect({} > 1, 0))", parts), [&] {
    const int grain = analysis::effects_of(inner.body).has_loop ? 1 : kVectorGrain;
    out.line("long width = (({} - {} - 1) / ({} * {}) + 1) * {};", to.name, from.name, parts, grain,
             grain);
    out.line("{} += chunk % {} * width;", from.name, parts);
    out.line("if ({0} - {1} > width) {0} = {1} + width;", to.name, from.name);
    out.line("begin = {} + chunk / {};", out.read(range.begin), parts);
    out.line("end = begin + 1;");
  });
  // Threaded loops do not nest, so the same two spare names serve each of them.
  ir::Names names = printer.program.names;
  const auto name = [&](const Variable& bound) {
    const ir::Symbol symbol = names.symbol();
    printer.scopes.back().symbols.insert_or_assign(symbol, codegen::Parts{bound});
    return symbol;
  };
  inner.begin = name(from);
  inner.end = name(to);
  ir::Loop outer = parallel.loop;
  std::vector<ir::NodePtr> body = ir::nodes_of(outer.body);
  body.back() = ir::with_loop(cut.loop, inner);
  outer.body = ir::with_nodes(outer.body, std::move(body));
  return ir::with_loop(ir::with_kind(parallel.node, parallel.node.kind), outer);
}

codegen::Writer::Body print_chunk(Printer& printer, const ParallelLoop& parallel,
                                  const Range& range, const std::optional<InnerCut>& cut,
                                  const std::vector<Variable>& partials) {
  codegen::Writer& out = printer.out;
  out.begin_function();
  printer.scopes.emplace_back();
  if (range.grain > 1) {
    out.line("begin = {} + {} * begin;", out.read(range.begin), range.grain);
    out.line("end = {} + {} * end;", out.read(range.begin), range.grain);
    out.line("if (end - {0} > 0) end = {0};", out.read(range.end));
  }
  for (const auto& [container, combiner] : parallel.accumulators) {
    define_register(printer, container,
                    Graph(printer).value(ir::identity(combiner, container.dtype)));
  }
  const ir::NodePtr nest = cut ? print_inner_cut(printer, parallel, range, *cut) : nullptr;
  const ir::Node& node = nest ? *nest : parallel.node;
  emit_stretch(printer, {node, *node.as_loop(), parallel.schedule, parallel.accumulators}, "begin",
               "end");
  for (std::size_t n = 0; n < partials.size(); ++n) {
    write_cell(printer, out.read(partials[n]) + "[chunk]",
               element(printer, {parallel.accumulators[n].container, {}}));
  }
  printer.scopes.pop_back();
  return out.end_function();
}

/// Defines the function `name`, and declares `captured` for it in the current one. gcc heeds
/// `restrict` on a field only if a parameter has the struct's own type, and clang only on a
/// parameter itself.
void define_chunk(Printer& printer, const std::string& name, const codegen::Writer::Body& body) {
  std::string fields;
  std::string parameters;
  std::string arguments;
  std::vector<std::string> values;
  for (const Variable& variable : body.captured) {
    fields += fmt::format(" {} {};", variable.type, variable.name);
    parameters += fmt::format(", {} {}", variable.type, variable.name);
    arguments += fmt::format(", captured->{}", variable.name);
    values.push_back(printer.out.read(variable));
  }
  printer.definitions.push_back(
      {.types = fmt::format("struct {} {{{} }};\n", name, fields),
       .inlined = fmt::format("static inline __attribute__((always_inline)) int {}_chunk("
                              "const levada_runtime* runtime, long begin, long end, long chunk, "
                              "levada_cell* failure{}) {{\n{}}}\n",
                              name, parameters, body.text),
       .signature = fmt::format("__attribute__((noinline)) int {0}(const levada_runtime* runtime, "
                                "const struct {0}* restrict captured, long begin, long end, "
                                "long chunk, levada_cell* failure)",
                                name),
       .body = fmt::format("  return {}_chunk(runtime, begin, end, chunk, failure{});\n", name,
                           arguments),
       .stands_alone = true});
  printer.out.line("struct {0} {0}_captured = {{{1}}};", name, fmt::join(values, ", "));
}

void combine_partials(Printer& printer, const ParallelLoop& parallel,
                      const std::vector<Variable>& partials, const std::string& chunks) {
  printer.block(fmt::format("for (long n = 0; n < {}; ++n)", chunks), [&] {
    for (std::size_t n = 0; n < partials.size(); ++n) {
      const auto& [container, combiner] = parallel.accumulators[n];
      const Scalar cell = codegen::cell_contents(partials[n].name + "[n]", container.dtype);
      update(printer, {container, {}}, combiner,
             Graph(printer).compute(cell.dtype, cell.real, cell.imag));
    }
  });
}

void emit_nonempty_loop(Printer& printer, const ParallelLoop& parallel, const Range& range) {
  codegen::Writer& out = printer.out;
  std::vector<Variable> partials;
  for (std::size_t n = 0; n < parallel.accumulators.size(); ++n) {
    partials.push_back(out.variable("partials", "levada_cell*"));
    out.line("levada_cell {}[{}];", partials.back().name, kMostReduceChunks);
  }
  std::optional<InnerCut> cut;
  if (const ir::NodePtr inner = inner_loop_to_cut(parallel))
    cut = {inner, out.declare("parts", "long", "1")};
  const std::size_t math_before = printer.prelude.vector_math_calls();
  const std::string name = out.fresh_name("body");
  define_chunk(printer, name, print_chunk(printer, parallel, range, cut, partials));

  std::string begin = range.begin.name;
  std::string end = range.end.name;
  if (range.grain > 1) {
    end = out.declare("x", "long", fmt::format("({} - {} - 1) / {} + 1", end, begin, range.grain))
              .name;
    begin = "0";
  }
  // gcc may run the last iterations of any chunk without vectors, and the vector version of a math
  // function rounds differently. Such a loop must be cut in the same places for any thread count.
  const bool has_math = printer.prelude.vector_math_calls() > math_before;
  const bool rounds_by_chunk = !partials.empty() || (parallel.schedule.vector && has_math);
  const std::string work = Graph(printer).value(*parallel.schedule.threaded_work).real;
  const std::int64_t least_work = machine::capacities().least_threaded_work;
  const std::string many =
      parallel.schedule.uniform && !rounds_by_chunk
          ? "0"
          : fmt::format("{}({} / {}, {} - {}, {})", printer.prelude.helper("chunk_count"), work,
                        least_work / kFewestChunks, end, begin,
                        partials.empty() ? kMostMapChunks : kMostReduceChunks);
  const std::string chunks =
      out.declare("chunks", "long", fmt::format("{} >= {} ? {} : 1", work, least_work, many)).name;
  if (cut) {
    const int most =
        !partials.empty() || has_math ? kMostReduceChunks : 8 * machine::capacities().processors;
    const std::string trips = fmt::format("({} - {})", end, begin);
    printer.block(fmt::format("if ({} >= {} && {} <= {})", work, least_work, trips, most / 2), [&] {
      const std::string parts = fmt::format("{}_captured.{}", name, cut->parts.name);
      out.line("{0} = {1}({2} / {3}, {4}, {4}) / {5};", parts,
               printer.prelude.helper("chunk_count"), work, least_work / kFewestChunks, most,
               trips);
      out.line("if ({0} > 1) {1} = {0} * {2}, {3} = {4} + {1};", parts, chunks, trips, end, begin);
    });
  }
  const std::string dealt =
      parallel.schedule.uniform && (rounds_by_chunk || cut)
          ? fmt::format("{0} > 1 && {1} < {2} ? -{0} : {0}", chunks, work, kLongWork * least_work)
          : chunks;
  out.call_or_leave(
      fmt::format("{0}(runtime, (levada_body*){1}, &{1}_captured, {2}, {3}, {4}, failure)",
                  printer.prelude.helper("run_chunks"), name, begin, end, dealt));
  if (!partials.empty()) combine_partials(printer, parallel, partials, chunks);
}

}  // namespace

void emit_threaded_loop(Printer& printer, const ParallelLoop& parallel) {
  const Range range{printer.out.declare("x", "long", print_index(printer, parallel.loop.begin)),
                    printer.out.declare("x", "long", print_index(printer, parallel.loop.end)),
                    parallel.schedule.vector ? kVectorGrain : 1};
  printer.block(fmt::format("if ({} < {})", range.begin.name, range.end.name),
                [&] { emit_nonempty_loop(printer, parallel, range); });
}

}  // namespace levada::cpu
