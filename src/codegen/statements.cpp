#include "codegen/statements.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "codegen/functions.hpp"
#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "runtime/abi.h"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::codegen {
namespace {

/// A nest of at most this many iterations does not poll, so the C compiler is free to unroll it.
constexpr double kBriefIterations = 4096;
/// A loop of brief iterations polls after this many.
constexpr int kBlockIterations = 1 << 16;

bool can_poll(const Printer& printer) {
  return !printer.in_vector_loop && printer.target.language == Language::C;
}

bool is_open_ended(const ir::Node& node) {
  return node.as<ir::While>() || node.as<ir::Call>() || node.as<ir::Product>() ||
         node.as<ir::SparseProduct>();
}

/// A bound on the iterations of the deepest loops under `node`, which may be infinite.
double most_iterations(const ir::Node& node) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  if (is_open_ended(node)) return kUnbounded;
  double inner = 1;
  ir::for_each_child(
      node, [&](const ir::NodePtr& child) { inner = std::max(inner, most_iterations(*child)); });
  const ir::Loop* loop = node.as_loop();
  if (loop == nullptr) return inner;
  const auto begin = loop->begin.as_constant();
  const auto end = loop->end.as_constant();
  if (!begin || !end) return kUnbounded;
  return inner * std::max(1.0, static_cast<double>(*end) - static_cast<double>(*begin));
}

bool has_long_iterations(const ir::Node& node) {
  const ir::Loop* loop = node.as_loop();
  return loop != nullptr && most_iterations(*loop->body) > kBriefIterations;
}

/// Whether a loop polls in each iteration. The call in a poll costs the code around it registers,
/// so a parallel loop that is next to innermost does not, unless it is the threaded one.
bool should_poll(const ir::Node& node) {
  if (!has_long_iterations(node)) return false;
  if (node.as<ir::For>()) return true;
  return node.schedule()->threaded_work || ir::any_node(node.as_loop()->body, has_long_iterations);
}

/// Whether a loop has the index in a subscript, so that the size of some array limits its length.
bool walks_memory(const ir::Loop& loop) {
  const auto has_index = [&](ir::Expr subscript) { return subscript.uses(loop.index); };
  return ir::any_node(loop.body, [&](const ir::Node& node) {
    bool found = false;
    analysis::for_each_access(node, [&](const analysis::Access& access) {
      found |= access.subscripts != nullptr && std::ranges::any_of(*access.subscripts, has_index);
    });
    return found;
  });
}

/// Prints `contents`, and after it the label of the jumps to `id` that it holds.
void as_jump_target(Printer& printer, ir::NodeId id, const std::function<void()>& contents) {
  printer.jump_targets.push_back({id});
  contents();
  const std::string label = printer.jump_targets.back().break_label;
  printer.jump_targets.pop_back();
  if (!label.empty()) printer.out.line("{}:;", label);
}

void jump(Printer& printer, ir::NodeId id, std::string JumpTarget::*kind) {
  auto& targets = printer.jump_targets;
  const auto target = std::ranges::find(targets.rbegin(), targets.rend(), id, &JumpTarget::id);
  if (target == targets.rend()) throw InternalError("a jump has no enclosing target");
  std::string& label = (*target).*kind;
  if (label.empty()) label = printer.out.fresh_name("label");
  printer.out.line("goto {};", label);
}

/// Prints code that a label may follow. In C++, no jump may pass an initialization.
void before_label(Printer& printer, const ir::Node& node, const std::function<void()>& contents) {
  bool jumps = false;
  if (printer.target.language == Language::Kernel) {
    ir::for_each_child(node, [&](const ir::NodePtr& child) {
      jumps = jumps || ir::any_node(child, [](const ir::Node& inner) {
                return inner.as<ir::Break>() || inner.as<ir::Continue>();
              });
    });
  }
  jumps ? printer.block("", contents) : contents();
}

/// Prints the body of the loop that is the innermost jump target.
void print_loop_body(Printer& printer, const ir::NodePtr& body) {
  print_body(printer, body);
  // A target may print one body several times.
  const std::string label = std::exchange(printer.jump_targets.back().continue_label, {});
  if (!label.empty()) printer.out.line("{}:;", label);
}

void fail(Printer& printer, const ir::Failure& failure, ir::Location location) {
  Graph graph(printer);
  for (std::size_t n = 0; n < failure.values.size(); ++n)
    write_cell(printer, fmt::format("failure[{}]", n), graph.value(failure.values[n]));
  printer.out.leave(
      fmt::format("LEVADA_FIRST_FAILURE - {}", add_failure_site(printer, failure, location)));
}

void print_block(Printer& printer, const ir::Node& node, const ir::Block& block) {
  match(
      block.sink,
      [&](const ir::Let& let) {
        Parts parts = declare_parts(printer, "s", Graph(printer).value(let.value));
        printer.scopes.back().symbols.insert_or_assign(let.symbol, std::move(parts));
      },
      [&](const ir::Product& product) {
        const auto emitter = printer.target.products.find(product.implementation);
        if (emitter == printer.target.products.end()) {
          throw InternalError("a product has no implementation on this target");
        }
        emitter->second(printer, product);
      },
      [&](const ir::SparseProduct&) {
        if (printer.target.sparse_product == nullptr)
          throw InternalError("a sparse product has no implementation on this target");
        printer.target.sparse_product(printer, node);
      },
      [](const ir::Transfer&) { throw InternalError("this target has no device"); },
      [](const ir::Choose&) { throw InternalError("this target has no device"); },
      [&](const auto& sink) { print(printer, sink); });
}

void print_branches(Printer& printer, const ir::IfElse& branch) {
  printer.block(fmt::format("if ({})", Graph(printer).value(branch.condition).real),
                [&] { print_body(printer, branch.then); });
  if (ir::nodes_of(branch.otherwise).empty()) return;
  printer.block("else", [&] { print_body(printer, branch.otherwise); });
}

void print_for(Printer& printer, const ir::Node& node, const ir::For& loop) {
  const std::string begin = name_index(printer, loop.begin);
  const std::string end = name_index(printer, loop.end);
  as_jump_target(printer, node.id, [&] { print_loop(printer, node, begin, end); });
}

void print_while(Printer& printer, const ir::Node& node, const ir::While& loop) {
  as_jump_target(printer, node.id, [&] {
    printer.block("for (;;)", [&] {
      poll_interrupt(printer);
      print_loop_body(printer, loop.body);
    });
  });
}

void print_parallel(Printer& printer, const ParallelLoop& parallel) {
  const ScheduleKind kind = parallel.schedule.spread != ir::Spread::None ? ScheduleKind::Spread
                            : parallel.schedule.threaded_work            ? ScheduleKind::Threaded
                            : parallel.schedule.vector                   ? ScheduleKind::Vector
                                                                         : ScheduleKind::Serial;
  as_jump_target(printer, parallel.node.id,
                 [&] { printer.target.loops.at(kind)(printer, parallel); });
}

void print_sequence(Printer& printer, const ir::Node& node, const ir::Sequence& sequence) {
  as_jump_target(printer, node.id, [&] {
    before_label(printer, node, [&] {
      for (const ir::NodePtr& child : sequence.nodes) print_node(printer, *child);
    });
  });
}

}  // namespace

void print_node(Printer& printer, const ir::Node& node) {
  if (printer.target.takes_over && printer.target.takes_over(printer, node)) return;
  match(
      node.kind,
      [&](const ir::Sequence& sequence) {
        printer.block("", [&] { print_sequence(printer, node, sequence); });
      },
      [&](const ir::Block& block) { print_block(printer, node, block); },
      [&](const ir::IfElse& branch) { print_branches(printer, branch); },
      [&](const ir::For& loop) { print_for(printer, node, loop); },
      [&](const ir::While& loop) { print_while(printer, node, loop); },
      [&](const ir::Map& map) {
        print_parallel(printer, {node, map, map.schedule, {}});
      },
      [&](const ir::Reduce& reduce) {
        print_parallel(printer, {node, reduce, reduce.schedule, reduce.accumulators});
      },
      [&](const ir::Break& exit) { jump(printer, exit.target, &JumpTarget::break_label); },
      [&](const ir::Continue& next) { jump(printer, next.target, &JumpTarget::continue_label); },
      [&](const ir::Return& exit) { print(printer, exit); },
      [&](const ir::Check& check) {
        const std::string holds = Graph(printer).value(check.condition).real;
        printer.block(fmt::format("if (__builtin_expect(!{}, 0))", holds),
                      [&] { fail(printer, check.failure, node.location); });
      },
      [&](const ir::Raise& raise) { fail(printer, raise.failure, node.location); });
}

std::size_t add_failure_site(Printer& printer, const ir::Failure& failure, ir::Location location) {
  if (failure.values.size() > LEVADA_MAX_FAILURE_VALUES) {
    throw InternalError("a failure has more values than there are cells for");
  }
  const std::vector<std::string>& files = printer.program.files;
  FailureSite site{failure.kind,
                   failure.message,
                   {},
                   location.file < files.size() ? files[location.file] : "",
                   location.line};
  for (const ir::Value& value : failure.values) site.values.push_back(value.dtype());
  printer.failures.push_back(std::move(site));
  return printer.failures.size() - 1;
}

void print_body(Printer& printer, const ir::NodePtr& sequence) {
  print_sequence(printer, *sequence, *sequence->as<ir::Sequence>());
}

void print_iteration(Printer& printer, const ir::Node& loop, const Variable& index) {
  printer.scopes.back().symbols.insert_or_assign(loop.as_loop()->index, Parts{index});
  if (should_poll(loop)) poll_interrupt(printer);
  print_loop_body(printer, loop.as_loop()->body);
}

void print_loop(Printer& printer, const ir::Node& loop, const std::string& begin,
                const std::string& end, std::string_view pragma) {
  const Variable index = printer.out.variable("i", "long");
  const auto iterate = [&] { print_iteration(printer, loop, index); };
  const auto print_whole = [&] {
    if (!pragma.empty()) printer.out.line("{}", pragma);
    printer.block(fmt::format("for (long {0} = {1}; {0} < {2}; ++{0})", index.name, begin, end),
                  iterate);
  };
  if (!pragma.empty() || !needs_blocks(printer, loop)) return print_whole();
  // A short run has a copy of its own, so it pays one comparison for the blocks.
  printer.block(fmt::format("if (__builtin_expect((unsigned long)({} - {}) > {}, 0))", end, begin,
                            kBlockIterations),
                [&] {
                  printer.out.line("long {} = {};", index.name, begin);
                  print_in_blocks(printer, index.name, end, 1, iterate);
                });
  printer.block("else", print_whole);
}

bool needs_blocks(const Printer& printer, const ir::Node& loop) {
  return can_poll(printer) && !has_long_iterations(loop) &&
         most_iterations(loop) > kBlockIterations && !walks_memory(*loop.as_loop());
}

void print_in_blocks(Printer& printer, const std::string& index, const std::string& end, int step,
                     const std::function<void()>& contents) {
  printer.block(fmt::format("while ({} < {})", index, end), [&] {
    const std::string stop = printer.out.fresh_name("stop");
    printer.out.line("long {0} = (unsigned long)({2} - {1}) > {3} ? {1} + {3} : {2};", stop, index,
                     end, kBlockIterations);
    printer.block(fmt::format("for (; {0} < {1}; {0} += {2})", index, stop, step), contents);
    poll_interrupt(printer);
  });
}

void poll_interrupt(Printer& printer) {
  if (!can_poll(printer)) return;
  printer.out.leave_if(
      fmt::format("*runtime->signalled && {}(runtime)", printer.prelude.helper("interrupted")),
      "LEVADA_INTERRUPTED");
}

}  // namespace levada::codegen
