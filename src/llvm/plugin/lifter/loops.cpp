#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>
#include <span>

#include "ir/walk.hpp"
#include "lift/recurrences.hpp"
#include "llvm/plugin/lifter/control.hpp"

namespace levada::plugin {
namespace {

using ir::DType;
using ir::Memlet;
using ir::NodePtr;
using ir::Op;
using ir::Value;
using llvm::PHINode;

class LoopLifter {
 public:
  LoopLifter(Control& control, llvm::Loop& loop)
      : control_(control),
        context_(control.context),
        out_(context_.out),
        loop_(loop),
        is_root_(&loop == &context_.root),
        early_before_(context_.early.size()) {}

  std::vector<Way> run() {
    locate(context_, loop_.getStartLoc().get());
    const ir::Location location = out_.location;
    inductions_ = inductions_of(context_, loop_);
    count_ = count_of(context_, loop_, inductions_);
    const std::vector early(context_.early.begin() + static_cast<std::ptrdiff_t>(early_before_),
                            context_.early.end());
    sort_phis();
    const lift::Frame before{out_.scope(), out_.frame().held, 0};

    open_body();
    const lift::Scope at_top = out_.scope();
    lift_body(control_);
    if (!is_plain()) leave_by_any(control_, ways_from(context_, loop_.getLoopLatch()));
    out_.location = location;
    close_variables(before, at_top);
    std::optional<Escape> normal_end =
        is_plain() ? std::optional(end_of_last_trip()) : std::nullopt;
    const NodePtr body = close_body();
    OpenLoop closed = std::move(control_.loops.back());
    control_.loops.pop_back();

    const std::set<ir::Container> written = emit(closed, body);
    for (const auto& [load, container] : early)
      if (written.contains(container) && loop_.contains(load))
        context_.lessons.restless.insert(load);
    if (is_root_ && count_) context_.rounds = count_->trips - 1;
    return ways_on(std::move(closed), std::move(normal_end));
  }

 private:
  /// A phi that is neither an induction nor a turn.
  struct Carrier {
    PHINode* phi;
    Carried initial;
    std::size_t first_variable;
  };

  bool is_plain() const { return count_ && count_->is_plain; }
  llvm::Value* first_of(PHINode* phi) const {
    return phi->getIncomingValueForBlock(loop_.getLoopPreheader());
  }
  llvm::Value* next_of(PHINode* phi) const {
    return phi->getIncomingValueForBlock(loop_.getLoopLatch());
  }

  void sort_phis() {
    std::vector<Memlet> taken;
    for (PHINode* phi : phis_of(context_, loop_.getHeader())) {
      if (std::ranges::count(inductions_, phi, &Induction::phi) != 0 || turns_.contains(phi) ||
          add_rotation(phi))
        continue;
      const Carried initial = carried(context_, first_of(phi), phi);
      carriers_.push_back({phi, initial, variables_.size()});
      if (is_root_) recall_load(phi, initial);
      const auto stored_as = initial.base ? std::nullopt : std::optional(dtype_of(phi));
      for (const Value& part : initial.parts) {
        const auto shared = initial.base ? std::nullopt : home_of_kin(control_, phi, taken);
        taken.push_back(shared ? *shared : out_.new_register(part.dtype()));
        variables_.push_back(
            {taken.back(), !shared, has_indices(context_, phi), stored_as, part, part, part});
      }
    }
  }

  /// Pointers that the outermost loop only passes round.
  bool add_rotation(PHINode* phi) {
    if (!is_root_ || !phi->getType()->isPointerTy()) return false;
    std::vector<PHINode*> cycle;
    for (PHINode* link = phi; cycle.empty() || link != phi;
         link = llvm::dyn_cast<PHINode>(next_of(link))) {
      if (!link || link->getParent() != phi->getParent() || std::ranges::count(cycle, link) != 0)
        return false;
      cycle.push_back(link);
    }
    lift::Rotation rotation;
    std::vector<lift::Base>& bases = context_.sketch.bases;
    for (PHINode* member : cycle) {
      const Address& start = rotation.starts.emplace_back(address_of(context_, first_of(member)));
      if (start.offsets.size() != 1 || !context_.sketch.bets.is_invariant(start.offsets[0]))
        throw lift::Unliftable("it swaps rows of a table");
      rotation.turns.push_back(turns_[member] = bases.size());
      bases.push_back({lift::Base::Kind::Turn, bases[start.base].name});
    }
    context_.sketch.rotations.push_back(std::move(rotation));
    return true;
  }

  /// An element that was loaded just before the nest still has that value.
  void recall_load(PHINode* phi, const Carried& initial) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(first_of(phi));
    if (initial.base || !load || !load->isSimple() ||
        load->getParent() != loop_.getLoopPreheader() ||
        std::any_of(load->getIterator(), load->getParent()->end(),
                    std::mem_fn(&llvm::Instruction::mayWriteToMemory)))
      return;
    const Memlet place =
        out_.element(address_of(context_, load->getPointerOperand()), dtype_of(load));
    out_.frame().held.push_back({place, ir::cast(initial.parts[0], dtype_of(load))});
  }

  void open_body() {
    const Memlet outcome = out_.new_register(DType::Int64);
    if (!count_) rounds_ = out_.new_register(DType::Int64);
    out_.open();
    out_.frame().held.clear();
    control_.loops.push_back(
        {&loop_, context_.sketch.names.node(), out_.frame().first_name, outcome});
    if (count_) {
      const auto counter = std::ranges::find(inductions_, count_->counter, &Induction::phi);
      if (counter != inductions_.end()) begin_ = *ir::as_expr(counter->start.parts[0]);
      index_ = context_.sketch.names.symbol();
      out_.frame().scope.enter_loop(index_, begin_, begin_ + count_->trips);
    } else {
      index_ = *ir::as_expr(out_.read(*rounds_))->as_symbol();
      out_.frame().scope.assume(ir::less_equal(0, index_), true);
    }
    if (is_root_) {
      context_.sketch.outermost = control_.loops.back().id;
      context_.rounds = index_ - begin_;
    }
    for (const auto& [phi, base] : turns_) out_.binding(phi).address = Address{base, {0}};
    for (const Induction& induction : inductions_) bind_induction(induction);
    first_read_ = out_.frame().nodes.size();
    for (const Carrier& carrier : carriers_) {
      Carried current{{}, carrier.initial.base};
      for (lift::Variable& variable : variables_of(carrier))
        current.parts.push_back(variable.current = out_.read(variable.home));
      bind(context_, carrier.phi, current);
      if (!current.base)
        control_.loops.back().homes.emplace_back(carrier.phi,
                                                 variables_[carrier.first_variable].home);
    }
  }

  std::span<lift::Variable> variables_of(const Carrier& carrier) {
    return std::span(variables_).subspan(carrier.first_variable, carrier.initial.parts.size());
  }

  void bind_induction(const Induction& induction) {
    const Value start = induction.start.parts.back();
    const Expr trip = index_ - begin_;
    const Value wrapped = ir::apply(
        Op::Add, {start, ir::apply(Op::Multiply,
                                   {induction.step, ir::cast(ir::index(trip), start.dtype())})});
    if (!has_indices(context_, induction.phi)) return bind(context_, induction.phi, {{wrapped}});
    const Expr expr = *ir::as_expr(start) + *ir::as_expr(induction.step) * trip;
    Carried current = induction.start;
    current.parts.back() = ir::index(expr);
    if (induction.never_wraps) return bind(context_, induction.phi, current);
    const bool fits = expr.as_symbol() || out_.scope().facts().fits(expr);
    out_.binding(induction.phi).congruent = expr;
    out_.binding(induction.phi).value =
        ir::cast(fits ? ir::index(expr) : wrapped, dtype_of(induction.phi));
  }

  void close_variables(const lift::Frame& before, const lift::Scope& at_top) {
    for (const Carrier& carrier : carriers_) {
      const Carried next = carried(context_, next_of(carrier.phi), carrier.phi);
      if (next.base != carrier.initial.base)
        throw lift::Unliftable("a pointer moves from one array to another");
      for (std::size_t part = 0; part < next.parts.size(); ++part)
        variables_of(carrier)[part].next = next.parts[part];
    }
    closed_ = lift::solve_recurrences(variables_, index_, begin_, before, at_top, out_.frame(),
                                      out_, context_.sketch);
  }

  Escape end_of_last_trip() {
    llvm::BasicBlock* latch = loop_.getLoopLatch();
    const llvm::Instruction* branch = latch->getTerminator();
    const Edge edge{latch, branch->getSuccessor(loop_.contains(branch->getSuccessor(0)) ? 1 : 0)};
    Escape end{edge, arrival_by(context_, edge)};
    for (Carried& phi : end.arrival)
      for (Value& part : phi.parts) part = after_the_loop(part);
    return end;
  }

  /// How to get, after the loop, what `value` was at the end of the last trip.
  Value after_the_loop(const Value& value) {
    const std::uint32_t first_name = out_.frame().first_name;
    const sym::Substitution last{{index_, begin_ + count_->trips - 1}};
    Value direct = ir::substitute(ir::substitute(value, closed_), last);
    if (out_.predates(direct, first_name)) return direct;
    for (const lift::Variable& variable : variables_)
      if (!variable.formula && variable.next == value) return ir::load(variable.home);
    for (const lift::Held& held : out_.frame().held) {
      const lift::Base* base = context_.sketch.base_of(held.place.container);
      if (!base || base->kind == lift::Base::Kind::Turn || held.value != value) continue;
      const Memlet place = substitute(substitute(held.place, closed_), last);
      if (out_.predates(place, first_name)) return ir::load(place);
    }
    const Memlet kept =
        control_.loops.back().registers.emplace_back(out_.new_register(value.dtype()));
    out_.write(kept, value);
    return ir::load(kept);
  }

  NodePtr close_body() {
    std::vector<lift::Held> stores;
    for (const lift::Variable& variable : variables_)
      if (!variable.formula) stores.push_back({variable.home, variable.next});
    if (rounds_) stores.push_back({*rounds_, ir::index(index_ + Expr(1))});
    out_.assign(stores);

    std::vector<NodePtr> nodes = out_.close().nodes;
    for (std::size_t place = variables_.size(); place-- > 0;) {
      const lift::Variable& variable = variables_[place];
      if (!variable.formula) continue;
      const auto read = nodes.begin() + static_cast<std::ptrdiff_t>(first_read_ + place);
      *read = out_.make(ir::Block{ir::Let{(*read)->as<ir::Let>()->symbol, *variable.formula}});
      // Code in the body may count on the register.
      const auto store = nodes.insert(
          read + 1, out_.make(ir::Block{ir::Store{variable.home, variable.current, std::nullopt}}));
      if (variable.owns_home) nodes.insert(store, out_.allocation(variable.home));
    }
    return ir::substitute(out_.make(ir::Sequence{std::move(nodes)}), closed_);
  }

  /// Gives what it writes.
  std::set<ir::Container> emit(const OpenLoop& closed, const NodePtr& body) {
    std::vector<lift::Held> initial;
    for (const lift::Variable& variable : variables_) {
      if (variable.formula) continue;
      if (variable.owns_home) out_.add(out_.allocation(variable.home));
      initial.push_back({variable.home, variable.initial});
    }
    std::vector<Memlet> zeroed = closed.registers;
    zeroed.push_back(closed.outcome);
    if (rounds_) zeroed.push_back(*rounds_);
    for (const Memlet& variable : zeroed) {
      out_.add(out_.allocation(variable));
      initial.push_back({variable, ir::integer(0, variable.container.dtype)});
    }
    out_.assign(initial);
    const ir::Node::Kind kind =
        count_ ? ir::Node::Kind(ir::For{{index_, begin_, begin_ + count_->trips, body}})
               : ir::Node::Kind(ir::While{body});
    return out_.emit_loop(ir::make_node(closed.id, out_.location, kind));
  }

  std::vector<Way> ways_on(OpenLoop closed, std::optional<Escape> normal_end) {
    const bool has_choice = closed.escapes.size() + (normal_end ? 1 : 0) > 1;
    const Expr outcome = has_choice ? *ir::as_expr(out_.read(closed.outcome)) : 0;
    std::vector<Way> ways;
    const auto add = [&](std::int64_t number, const Escape& escape) {
      const auto arrive = [&context = context_, stored = escape.arrival] {
        Arrival arrival = stored;
        for (Carried& phi : arrival) read_back(context, phi);
        return arrival;
      };
      ways.push_back(
          {has_choice ? ir::equal(outcome, number) : ir::boolean(true), escape.edge, arrive});
    };
    for (std::int64_t place = 0; place < std::ssize(closed.escapes); ++place)
      add(place + 1, closed.escapes[place]);
    if (normal_end) add(0, *normal_end);
    return ways;
  }

  Control& control_;
  Context& context_;
  lift::Writer& out_;
  llvm::Loop& loop_;
  bool is_root_;
  std::size_t early_before_;

  std::vector<Induction> inductions_;
  std::optional<Count> count_;
  std::map<PHINode*, lift::BaseId> turns_;
  std::vector<Carrier> carriers_;
  std::vector<lift::Variable> variables_;
  std::optional<Memlet> rounds_;  ///< Of a loop that is not counted.
  ir::Symbol index_{};
  Expr begin_;
  std::size_t first_read_ = 0;  ///< The place in the body of the first variable's `Let`.
  sym::Substitution closed_;
};

}  // namespace

std::vector<Way> lift_loop(Control& control, llvm::Loop& loop) {
  return LoopLifter(control, loop).run();
}

}  // namespace levada::plugin
