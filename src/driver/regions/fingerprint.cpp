#include "driver/regions/fingerprint.hpp"

#include <algorithm>
#include <cstdint>

#include "analysis/effects.hpp"
#include "ir/value_map.hpp"
#include "ir/walk.hpp"
#include "support/hash.hpp"
#include "support/overloaded.hpp"
#include "transform/editing.hpp"

// Tuning databases are keyed by these digests, so a change here orphans their entries.
namespace levada::driver {
namespace {

using namespace ir;

using Code = std::uint64_t;

/// Of whatever no loop changes.
constexpr Code kInvariant = 0;

/// The finalizer of SplitMix64, over a code and a number.
Code mixed(Code code, std::uint64_t number) {
  Code bits = code * 0x9e3779b97f4a7c15U + number + 1;
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

Code code_of(std::string_view word) {
  Code code = 1;
  for (const char letter : word) code = mixed(code, static_cast<unsigned char>(letter));
  return code;
}

class Summary {
 public:
  explicit Summary(const std::map<Container, Layout>& layouts) : layouts_(layouts) {}

  void add(const NodePtr& node) {
    const auto children = [&] { for_each_child(*node, [&](const NodePtr& child) { add(child); }); };
    if (node->as<Sequence>() || node->location.line == 0) return children();
    if (node->as_loop() || node->as<While>()) return add_loop(*node);
    if (const auto* branch = node->as<IfElse>(); branch && depth_ > 0) {
      note("if", code(branch->condition));
      add(branch->then);
      note("else");
      add(branch->otherwise);
      return note("end");
    }
    add_library_node(*node);
    if (depth_ > 0) add_statement(*node);
    children();
  }

  std::string finish() const { return digest({text_}); }

 private:
  void note(std::string_view word, Code detail = 0) {
    text_.append(word).append(std::to_string(detail));
  }

  void add_loop(const Node& node) {
    const Loop* loop = node.as_loop();
    note(node.as<Map>() ? "map" : node.as<Reduce>() ? "reduce" : "for");
    ++depth_;
    if (loop) {
      const Expr trips = loop->end - loop->begin;
      const bool counts_steps = depth_ == 1 && node.as<For>();  // as a `While` may
      if (!counts_steps && (varies(trips) || trips.as_constant())) note("trips", code(trips));
      if (varies(loop->begin)) note("from", code(loop->begin));
      symbols_[loop->index] = mixed(code_of("index"), depth_);
      // As if it counted from zero, which a slice does and `range(1, n)` does not.
      const auto first = loop->begin.as_constant();
      if (first && *first != 0 && std::in_range<std::int16_t>(*first))
        shifts_[loop->index] = Expr(loop->index) + *first;
    }
    for_each_child(node, [&](const NodePtr& body) { add(body); });
    if (loop) shifts_.erase(loop->index);
    --depth_;
    note("end");
  }

  void add_library_node(const Node& node) {
    const auto* routine = node.as<Routine>();
    if (node.as<Product>()) {
      note("product");
    } else if (const auto* sparse = node.as<SparseProduct>()) {
      note("sparse", mixed(code(sparse->height()), code(sparse->width())));
    } else if (routine && (depth_ > 0 || !routine->is_observable)) {
      note("routine", code_of(routine->name));
    } else if (node.as<Call>()) {
      note("call");
    } else {
      return;
    }
    analysis::for_each_address_taken(node, [&](Container taken) { note("of", code(taken)); });
  }

  void add_statement(const Node& node) {
    if (const auto* let = node.as<Let>()) {
      symbols_[let->symbol] = code(let->value);
    } else if (const auto* store = node.as<Store>()) {
      const Code value = code(store->value);
      note(store->combine ? info(*store->combine).name : "store",
           mixed(value, code(store->target)));
    } else if (node.as<Check>() || node.as<Raise>()) {
      note("fail");
    } else if (node.as<Break>() || node.as<Continue>()) {
      note("jump");
    }
  }

  Code code(Symbol symbol) const {
    const auto found = symbols_.find(symbol);
    return found == symbols_.end() ? kInvariant : found->second;
  }

  bool varies(Expr expr) const {
    return std::ranges::any_of(expr.symbols(),
                               [&](Symbol symbol) { return code(symbol) != kInvariant; });
  }

  Code code(Expr expr) const {
    try {
      return unshifted_code(shifts_.empty() ? expr : sym::substitute(expr, shifts_));
    } catch (const sym::Overflow&) {
      return unshifted_code(expr);
    }
  }

  /// Terms and factors are added up, since their order depends on names.
  Code unshifted_code(Expr expr) const {
    Code sum = mixed(code_of("sum"), expr.constant_term());
    for (const sym::Term& term : expr.terms()) {
      Code factors = 0;
      for (const sym::Atom& atom : term.factors) {
        Code operands = atom.operands.empty() ? code(atom.symbol) : 0;
        for (const Expr& operand : atom.operands) operands += unshifted_code(operand);
        factors += mixed(operands, static_cast<std::uint64_t>(atom.kind));
      }
      sum += mixed(factors, term.coefficient);
    }
    return sum;
  }

  /// Containers are numbered as they come.
  Code code(Container container) {
    const auto [entry, is_new] = containers_.try_emplace(container);
    if (!is_new) return entry->second;
    Code result = mixed(code_of(name(container.dtype)), containers_.size());
    if (const auto layout = layouts_.find(container); layout != layouts_.end()) {
      for (const Expr& stride : layout->second.strides)
        result = mixed(result, stride.as_constant().value_or(INT64_MAX));
    }
    return entry->second = result;
  }

  Code code(const Memlet& memlet) {
    Code result = code(memlet.container);
    for (const Expr& subscript : memlet.subscripts) result = mixed(result, code(subscript));
    return result;
  }

  Code code(const Value& root) {
    ValueMap<Code> known;
    return code(root, known);
  }

  Code code(const Value& value, ValueMap<Code>& known) {
    return known.memoize(value, [&] {
      return match(
          value->kind, [](const Constant&) { return kInvariant; },
          [&](const Index& whole) {
            if (const auto symbol = whole.expr.as_symbol(); symbol && !shifts_.contains(*symbol))
              return code(*symbol);
            return varies(whole.expr) ? code(whole.expr) : kInvariant;
          },
          [&](const Use& used) { return code(used.symbol); },
          [&](const Load& loaded) { return code(loaded.source); },
          [&](const Tasklet& tasklet) {
            const bool commutes = tasklet.op == Op::Add || tasklet.op == Op::Multiply;
            Code operands = 0;
            bool is_invariant = true;
            for (const Value& operand : tasklet.operands) {
              const Code one = code(operand, known);
              is_invariant &= one == kInvariant;
              operands = commutes ? operands + mixed(0, one) : mixed(operands, one);
            }
            if (is_invariant) return kInvariant;
            return mixed(mixed(operands, code_of(info(tasklet.op).name)),
                         code_of(name(value.dtype())));
          });
    });
  }

  const std::map<Container, Layout>& layouts_;
  std::map<Symbol, Code> symbols_;
  std::map<Container, Code> containers_;
  sym::Substitution shifts_;
  int depth_ = 0;
  std::string text_;
};

}  // namespace

std::string fingerprint(std::span<const NodePtr> nodes,
                        const std::map<Container, Layout>& layouts) {
  Summary summary(layouts);
  for (const NodePtr& node : nodes) summary.add(node);
  return summary.finish();
}

std::string fingerprint(const Function& entry) {
  return fingerprint(nodes_of(entry.body), transform::layouts_of(entry));
}

}  // namespace levada::driver
