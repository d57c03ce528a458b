// The table of interned expressions, and what can be read from one.
#include "symbolic/polynomial.hpp"

#include <pthread.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace levada::sym {
namespace {

std::size_t mix(std::size_t seed, std::uint64_t value) {
  const std::uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return (product ^ (product >> 29)) + seed * 31;
}

// The nodes that nearly every expression has.
constexpr std::int64_t kSmall = 16;
constexpr Symbol kFirstCountedSymbol{256};

void hold(const Polynomial& node) {
  if (!node.is_permanent) node.holders.fetch_add(1, std::memory_order_relaxed);
}

void let_go(const Polynomial& node) {
  if (!node.is_permanent) node.holders.fetch_sub(1, std::memory_order_release);
}

/// A node without holders stays until the next sweep, since a proof soon makes it again. Only the
/// table can give it a new holder, and does so under the lock that a sweep takes too.
class Table {
 public:
  /// Never destroyed, so that expressions outlive every static object that holds one.
  static Table& instance() {
    static Table* const table = new Table;
    return *table;
  }

  template <class Matches, class Fill>
  Expr intern(std::size_t hash, Matches matches, Fill fill) {
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = nodes_.equal_range(hash); entry != end; ++entry) {
      if (matches(entry->second)) return entry->second.expr();
    }
    if (nodes_.size() >= next_sweep_) sweep();
    Polynomial& node =
        nodes_.emplace(std::piecewise_construct, std::tuple(hash), std::tuple())->second;
    node.hash = hash;
    fill(node);
    node.holders = 0;  // An atom or a monomial holds itself.
    return node.expr();
  }

  std::size_t size() {
    const std::lock_guard lock(mutex_);
    return nodes_.size();
  }

 private:
  Table() {
    // A child must not inherit the mutex from a thread that it does not have.
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  void sweep() {
    const auto is_unused = [](const auto& entry) {
      return !entry.second.is_permanent && entry.second.holders == 0;
    };
    // Freeing a node lets go of its operands.
    while (std::erase_if(nodes_, is_unused) != 0) continue;
    next_sweep_ = std::max(kLeastSweptNodes, 2 * nodes_.size());
  }

  std::mutex mutex_;
  std::size_t next_sweep_ = kLeastSweptNodes;
  std::unordered_multimap<std::size_t, Polynomial> nodes_;
};

void absorb(Polynomial& node, const Expr& child) {
  const Polynomial& part = parts(child);
  node.size += std::min(part.size, std::numeric_limits<std::size_t>::max() - node.size);
  node.has_compound_atoms |= part.has_compound_atoms;
  for (Symbol symbol : part.symbols) {
    const auto place = std::ranges::lower_bound(node.symbols, symbol);
    if (place == node.symbols.end() || *place != symbol) node.symbols.insert(place, symbol);
  }
}

Expr intern_constant(std::int64_t value) {
  static const auto* const small = [] {
    auto* constants = new std::vector<Expr>;
    for (std::int64_t next = -kSmall; next <= kSmall; ++next) {
      constants->push_back(intern_sum(next, {}));
    }
    return constants;
  }();
  return -kSmall <= value && value <= kSmall ? (*small)[value + kSmall] : intern_sum(value, {});
}

// Runs the initializers above at load time, so that no fork can interrupt them.
const Expr kLoaded = intern_constant(0);

template <class Range, class Compare>
std::strong_ordering compare_each(const Range& left, const Range& right, Compare compare) {
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(),
                                                right.end(), compare);
}

std::strong_ordering atom_order(const Expr& left, const Expr& right) {
  if (left == right) return std::strong_ordering::equal;
  const Atom& first = *parts(left).atom;
  const Atom& second = *parts(right).atom;
  const auto order = std::tie(first.kind, first.symbol) <=> std::tie(second.kind, second.symbol);
  if (order != 0) return order;
  return compare_each(first.operands, second.operands, [](const Expr& one, const Expr& other) {
    return structural_order(one, other);
  });
}

std::strong_ordering summand_order(const Summand& left, const Summand& right) {
  if (left.monomial == right.monomial) return left.coefficient <=> right.coefficient;
  const auto& first = parts(left.monomial).factors;
  const auto& second = parts(right.monomial).factors;
  // Degree comes first, which makes the last term a leading term for division.
  if (first.size() != second.size()) return first.size() <=> second.size();
  return compare_each(first, second, atom_order);
}

}  // namespace

Expr intern_atom(const Atom& atom) {
  std::size_t hash = mix(mix(1, static_cast<int>(atom.kind)), static_cast<unsigned>(atom.symbol));
  for (const Expr& operand : atom.operands) hash = mix(hash, operand.hash());
  return Table::instance().intern(
      hash, [&](const Polynomial& node) { return node.atom == atom; },
      [&](Polynomial& node) {
        node.is_permanent = atom.kind == AtomKind::Symbol && atom.symbol < kFirstCountedSymbol;
        node.atom = atom;
        node.factors = {node.expr()};
        node.summands = {{1, node.expr()}};
        node.has_compound_atoms = atom.kind != AtomKind::Symbol;
        if (atom.kind == AtomKind::Symbol) node.symbols = {atom.symbol};
        for (const Expr& operand : atom.operands) absorb(node, operand);
      });
}

Expr intern_monomial(std::span<const Expr> factors) {
  if (factors.empty()) return 1;
  if (factors.size() == 1) return factors[0];
  std::size_t hash = 2;
  for (const Expr& factor : factors) hash = mix(hash, factor.hash());
  return Table::instance().intern(
      hash, [&](const Polynomial& node) { return std::ranges::equal(node.factors, factors); },
      [&](Polynomial& node) {
        node.factors.assign(factors.begin(), factors.end());
        node.summands = {{1, node.expr()}};
        for (const Expr& factor : factors) absorb(node, factor);
      });
}

Expr intern_sum(std::int64_t constant, std::span<const Summand> summands) {
  if (constant == 0 && summands.size() == 1 && summands[0].coefficient == 1) {
    return summands[0].monomial;
  }
  std::size_t hash = mix(3, constant);
  for (const auto& [coefficient, monomial] : summands) {
    hash = mix(mix(hash, coefficient), monomial.hash());
  }
  return Table::instance().intern(
      hash,
      [&](const Polynomial& node) {
        return node.constant == constant && std::ranges::equal(node.summands, summands);
      },
      [&](Polynomial& node) {
        node.is_permanent = summands.empty() && -kSmall <= constant && constant <= kSmall;
        node.constant = constant;
        node.summands.assign(summands.begin(), summands.end());
        for (const Summand& summand : summands) absorb(node, summand.monomial);
      });
}

std::size_t interned_nodes() { return Table::instance().size(); }

Expr::Expr(const Polynomial& node) noexcept : node_(&node) { hold(node); }
Expr::Expr(const Expr& other) noexcept : Expr(*other.node_) {}
Expr::~Expr() { let_go(*node_); }

Expr& Expr::operator=(const Expr& other) noexcept {
  Expr copy = other;
  std::swap(node_, copy.node_);
  return *this;
}

Expr::Expr(std::int64_t constant) : Expr(intern_constant(constant)) {}
Expr::Expr(Symbol symbol) : Expr(intern_atom({AtomKind::Symbol, symbol, {}})) {}

std::int64_t Expr::constant_term() const { return node_->constant; }
std::span<const Symbol> Expr::symbols() const& { return node_->symbols; }
bool Expr::uses(Symbol symbol) const { return std::ranges::binary_search(node_->symbols, symbol); }
std::size_t Expr::size() const { return node_->size; }
std::size_t Expr::hash() const { return node_->hash; }

std::span<const Term> Expr::terms() const& {
  const std::vector<Term>* published = node_->terms.load();
  if (published) return *published;
  auto written = std::make_unique<std::vector<Term>>();
  for (const auto& [coefficient, monomial] : node_->summands) {
    Term& term = written->emplace_back(Term{coefficient, {}});
    for (const Expr& factor : parts(monomial).factors) term.factors.push_back(*parts(factor).atom);
  }
  if (node_->terms.compare_exchange_strong(published, written.get())) return *written.release();
  return *published;
}

std::optional<std::int64_t> Expr::as_constant() const {
  if (!node_->summands.empty()) return std::nullopt;
  return node_->constant;
}

std::optional<Symbol> Expr::as_symbol() const {
  if (!node_->atom || node_->atom->kind != AtomKind::Symbol) return std::nullopt;
  return node_->atom->symbol;
}

std::strong_ordering structural_order(const Expr& left, const Expr& right) {
  if (left == right) return std::strong_ordering::equal;
  const auto order = compare_each(left.node_->summands, right.node_->summands, summand_order);
  return order != 0 ? order : left.node_->constant <=> right.node_->constant;
}

}  // namespace levada::sym
