#include "targets/regions/instrument.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "codegen/functions.hpp"
#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"
#include "targets/regions/counter.hpp"
#include "targets/regions/ranges.hpp"
#include "transform/editing.hpp"

namespace levada::regions {
namespace {

using namespace ir;
using runtime::profile::EventKind;
using runtime::profile::Site;
using transform::NodeMaker;

/// In a loop, less work than this is not timed by itself, since the clock would add too much to it.
constexpr double kLeastTimedWork = 40'000;

/// What is printed in the place of an empty sequence.
struct Probe {
  std::size_t site;
  std::optional<Totals> totals = {};  ///< None on entry.
  Nodes readings = {};
};

using Probes = std::map<NodeId, Probe>;

void print_probe(codegen::Printer& printer, const Probe& probe) {
  if (!probe.totals) return printer.out.line("runtime->enter_region(runtime, {});", probe.site);
  printer.block("", [&] {
    for (const NodePtr& reading : probe.readings) print_node(printer, *reading);
    std::vector<std::string> words;
    const auto add = [&](std::initializer_list<Expr> numbers) {
      for (const Expr& number : numbers) words.push_back(print_index(printer, number));
    };
    add({probe.totals->single_flops, probe.totals->double_flops, probe.totals->doubtful_bytes});
    for (const Share& share : probe.totals->shares) {
      add({share.offset});
      if (share.array)
        words.back() += " + (long)" + printer.out.read(printer.storage(*share.array).data.real);
      add({share.span, share.read, share.written});
    }
    printer.out.line("runtime->leave_region(runtime, {}, (const long[]){{{}}});",
                     probe.totals->shares.size(), fmt::join(words, ", "));
  });
}

std::string name_of(const Node& node, EventKind kind) {
  if (const auto* routine = node.as<Routine>())
    return routine->name.substr(routine->name.find_last_of(":/") + 1);
  if (const auto* transfer = node.as<Transfer>())
    return transfer->side == Side::Device ? "transfer to the device" : "transfer to the host";
  if (node.as<Product>()) return "matrix product";
  if (node.as<SparseProduct>()) return "sparse product";
  if (node.as<Call>()) return "recursive call";
  if (kind == EventKind::Host) return "loop nest";
  return node.schedule()->spread == Spread::Batch ? "matrix products" : "kernel";
}

/// Whether some inner loop has a range that is looked up anew in the region, as a ragged row has.
bool has_looked_up_runs(const NodePtr& region, const Origins& origins) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(region);
  return any_node(region, [&](const Node& node) {
    return node.schedule() && std::ranges::any_of(node.as_loop()->end.symbols(), [&](Symbol used) {
             return inner.contains(used) && origins.is_looked_up(used);
           });
  });
}

/// `root` with `marker` before each jump that leaves it.
NodePtr with_marked_exits(const NodePtr& root, const NodePtr& marker, Names& names) {
  std::set<NodeId> inside;
  const std::function<NodePtr(const NodePtr&)> mark = [&](const NodePtr& node) {
    const auto* leave = node->as<Break>();
    const auto* skip = node->as<Continue>();
    if (node->as<Return>() || (leave && !inside.contains(leave->target)) ||
        (skip && !inside.contains(skip->target)))
      return NodeMaker(names, *node).sequence({marker, node});
    if (node->as_loop() || node->as<While>() || node->as<Sequence>()) inside.insert(node->id);
    return map_children(node, mark);
  };
  return mark(root);
}

class Instrumenter {
 public:
  Instrumenter(Program& program, Function& function, const codegen::Target& target,
               std::vector<Site>& sites, bool counts)
      : program_(program),
        function_(function),
        target_(target),
        sites_(sites),
        counts_(counts),
        arrays_(function),
        counter_(function, program.names, arrays_) {
    counter_.takes_over = [this](const NodePtr& node, Nodes& out) { return nested(node, out); };
  }

  Probes run() {
    const bool is_called = std::ranges::any_of(program_.functions, [&](const Function& caller) {
      return any_node(caller.body, [&](const Node& node) {
        return node.as<Call>() && &program_.functions[node.as<Call>()->function] == &function_;
      });
    });
    function_.body = is_called ? visit_callee(function_.body) : visit(function_.body);
    return std::move(probes_);
  }

 private:
  /// For code that is in no loop.
  NodePtr visit(const NodePtr& node) {
    if (!node->as<Sequence>())
      return map_children(node, [&](const NodePtr& one) { return visit(one); });
    Nodes out;
    for (const NodePtr& child : nodes_of(node)) {
      arrays_.note(child);
      const EventKind kind = target_.event_kind(*child);
      if (kind == EventKind::None) {
        out.push_back(visit(child));
      } else if (kind == EventKind::Host) {
        add_outermost(child, out);
      } else {
        add_for_device(child, kind, out);
      }
    }
    return with_nodes(node, std::move(out));
  }

  /// A function that recurses is like the body of a loop, and its brief parts go to the caller.
  NodePtr visit_callee(const NodePtr& node) {
    if (node->schedule() || !counts_) return node;
    if (!node->as<Sequence>())
      return map_children(node, [&](const NodePtr& one) { return visit_callee(one); });
    Nodes out;
    for (const NodePtr& child : nodes_of(node)) {
      arrays_.note(child);
      if (!nested(child, out)) out.push_back(visit_callee(child));
    }
    return with_nodes(node, std::move(out));
  }

  void add_outermost(const NodePtr& node, Nodes& out) {
    const std::size_t site = add_site(node, EventKind::Host);
    const NodePtr early_exit = NodeMaker(program_.names, *node).sequence();
    const NodePtr marked = with_marked_exits(node, early_exit, program_.names);
    out.push_back(marker(*node, {site}));
    outermost_ = static_cast<int>(site);
    const Counted counted = count(marked, out);
    outermost_ = -1;
    const Totals totals = totals_for(site, counted.bounded, counted.terms);
    probes_.emplace(early_exit->id, Probe{site, totals, counted.readings});
    if (falls_through(node)) {
      out.push_back(marker(*node, {site, totals}));
    } else {
      out.resize(out.size() - counted.readings.size());
    }
  }

  struct Counted {
    NodePtr bounded;  ///< The region, with all that is known of its subscripts' ranges.
    Terms terms = {};
    Nodes readings = {};
  };

  Counted count(const NodePtr& node, Nodes& out) {
    if (!counts_) return {out.emplace_back(node)};
    const Watched watched = with_watched_cursors(node, counter_.origins(), program_.names);
    Counted counted{with_ranges_as_loops(node, watched.ranges)};
    for (const NodePtr& definition : watched.before) arrays_.note(out.emplace_back(definition));
    counted.terms = counter_.count(watched.region, out, &counted.readings);
    for (Nodes* list : {&out, &counted.readings})
      list->insert(list->end(), watched.readings.begin(), watched.readings.end());
    return counted;
  }

  void add_for_device(const NodePtr& node, EventKind kind, Nodes& out) {
    const std::size_t site = add_site(node, kind);
    Nodes inside{marker(*node, {site})};
    Terms terms;
    // The host waits for a search anyway, so that kernel can count for itself.
    if (counts_ && node->schedule() && node->schedule()->searches) {
      terms = counter_.count(node, inside);
    } else {
      inside.push_back(node);
      if (counts_ && kind == EventKind::Device) {
        terms = counter_.predict(node, inside);
        sites_[site].is_rounded_up = counter_.has_rounded_up();
      }
    }
    inside.push_back(marker(*node, {site, totals_for(site, node, terms)}));
    out.push_back(NodeMaker(program_.names, *node).sequence(std::move(inside)));
  }

  /// For a node in a sequential loop. What has a region of its own counts nothing for the loop's.
  std::optional<Terms> nested(const NodePtr& node, Nodes& out) {
    const EventKind kind = target_.event_kind(*node);
    if (kind == EventKind::Device || kind == EventKind::Transfer) {
      add_for_device(node, kind, out);
      return Terms{};
    }
    const std::optional<Value> work = kind == EventKind::Host ? work_if_apart(node) : std::nullopt;
    if (!work) return std::nullopt;
    Nodes counted;
    auto [bounded, terms, readings] = count(node, counted);
    const bool is_time_tiled = any_node(
        node, [](const Node& inner) { return inner.as<For>() && inner.as<For>()->revisits; });
    if (node->as_loop() && !is_time_tiled && counter_.move_on(terms)) {  // a piece of one long pass
      out.insert(out.end(), counted.begin(), counted.end());
      return terms;
    }
    const NodeMaker make(program_.names, *node);
    const std::size_t site = add_site(node, kind);
    const Symbol is_brief = program_.names.symbol();
    const Value test = apply(Op::Less, {*work, floating(kLeastTimedWork, DType::Float64)});
    const auto unless_brief = [&](const Probe& probe) {
      return make(
          IfElse{equal(is_brief, 0), make.sequence({marker(*node, probe)}), make.sequence()});
    };
    out.push_back(make.block(Let{is_brief, cast(test, DType::Int64)}));
    out.push_back(unless_brief({site}));
    out.insert(out.end(), counted.begin(), counted.end());
    out.push_back(unless_brief({site, totals_for(site, bounded, terms)}));
    if (as_boolean(test) == false) return Terms{};
    for (Term& term : terms) term.amount = term.amount * is_brief;
    return terms;
  }

  /// An estimate of a node's work, if it may be enough for a region inside a loop's.
  std::optional<Value> work_if_apart(const NodePtr& node) const {
    if (node->schedule()) return node->schedule()->threaded_work;
    if (node->as<Product>() || node->as<SparseProduct>()) return analysis::work_of(node);
    // A routine's work shows only where it writes an array from the start, and not a row of one.
    constexpr double kWorkForElement = 10;
    const auto* routine = node->as<Routine>();
    Expr elements = 0;
    for (std::size_t n = 0; routine && n < routine->written.size(); ++n) {
      const Memlet& first = std::get<Memlet>(routine->arguments[routine->written[n]]);
      if (arrays_.is_counted(first.container) &&
          std::ranges::count(first.subscripts, Expr(0)) == std::ssize(first.subscripts))
        elements = elements + sym::product(arrays_.layout(first.container).shape);
    }
    if (elements == 0) return std::nullopt;
    return apply(Op::Multiply, {cast(index(elements), DType::Float64),
                                floating(kWorkForElement, DType::Float64)});
  }

  NodePtr marker(const Node& origin, const Probe& probe) {
    const NodePtr node = NodeMaker(program_.names, origin).sequence();
    probes_.emplace(node->id, probe);
    return node;
  }

  std::size_t add_site(const NodePtr& node, EventKind kind) {
    Site site{name_of(*node, kind), kind, static_cast<std::uint32_t>(node->id)};
    for_each_node(node, [&](const NodePtr& inner) {
      const auto [file, line, origin] = inner->location;
      if (line == 0 || file >= program_.files.size() || inner->as<Sequence>()) return;
      const std::pair place{program_.files[file], line};
      if (std::ranges::count(site.lines, place) == 0) site.lines.push_back(place);
    });
    site.parent = outermost_;
    sites_.push_back(std::move(site));
    return sites_.size() - 1;
  }

  Totals totals_for(std::size_t site, const NodePtr& node, const Terms& terms) {
    sites_[site].is_counted = counts_;
    if (!counts_) return {};
    Totals totals = totals_of(node, terms, arrays_);
    sites_[site].has_looked_up_runs = has_looked_up_runs(node, counter_.origins());
    sites_[site].has_all_flops = totals.has_all_flops;
    sites_[site].calls_out =
        any_node(node, [](const Node& inner) { return inner.as<Routine>() || inner.as<Call>(); });
    sites_[site].is_opaque =
        node->as<Routine>() || any_node(node, [](const Node& inner) { return inner.as<Call>(); });
    return totals;
  }

  Program& program_;
  Function& function_;
  const codegen::Target& target_;
  std::vector<Site>& sites_;
  bool counts_;         ///< If not, the regions are only timed.
  int outermost_ = -1;  ///< The site of the loop that is being counted.
  Probes probes_;
  Arrays arrays_;
  Counter counter_;
};

}  // namespace

codegen::CSource print_program(const Program& program, const codegen::Target& target,
                               std::vector<Site>* sites) {
  if (sites == nullptr) return codegen::print_program(program, target);
  Program probed;
  Probes probes;
  const auto instrument = [&](bool counts) {
    probed = program;
    probes.clear();
    *sites = runtime::profile::common_sites();
    for (Function& function : probed.functions)
      probes.merge(Instrumenter(probed, function, target, *sites, counts).run());
  };
  try {
    instrument(true);
  } catch (const sym::Overflow&) {
    instrument(false);
  }
  if (const auto fault = find_fault(probed))
    throw InternalError(fmt::format("broken IR after \"instrument\": {}", *fault));
  codegen::Target probing = target;
  probing.takes_over = [&](codegen::Printer& printer, const Node& node) {
    const auto found = probes.find(node.id);
    if (found == probes.end()) return target.takes_over && target.takes_over(printer, node);
    print_probe(printer, found->second);
    return true;
  };
  return codegen::print_program(probed, probing);
}

}  // namespace levada::regions
