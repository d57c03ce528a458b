#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "transform/editing.hpp"

namespace levada::transform {

/// The type in which lanes keep a value in memory. The narrowest array in a loop decides how many
/// lanes fill a vector, and gcc makes an integer of a truth value by way of bytes.
ir::DType lane_type(ir::DType dtype);

/// Whether a `Predicator` takes `node` itself.
bool is_predicable(const ir::Node& node);

/// Whether `node` itself computes something that vectors do no faster than a loop.
bool has_scalar_operation(const ir::Node& node);

/// Turns branches, jumps and failures into straight code, for several lanes to run in step.
///
/// Each lane has a state: zero while it runs, or else the code of the label that it waits for or of
/// its failure. The code comes out in stretches, and between them the state and the variables live
/// in arrays with an element for each lane. The only branches left are around accesses that a lane
/// which is not running must not make.
class Predicator {
 public:
  struct Setup {
    ir::Symbol lane;
    std::int64_t width;
    /// Of the arrays that a lane may read although it is not running.
    const std::map<ir::Container, ir::Layout>& layouts;
    const std::set<ir::Container>& registers;
    /// Arrays to which a lane that has nothing to write may write what it finds there.
    std::set<ir::Container> blendable = {};
    /// Without jumps, a lane that has failed goes on writing. Its writes must die with the failure.
    bool has_jumps = false;
    bool has_failures = false;
  };
  /// The codes of the two ends that a jump can go to.
  struct Labels {
    std::int64_t after;
    std::int64_t next;
  };

  Predicator(Setup setup, ir::Names& names, const ir::Node& origin);

  /// Says that every lane runs at the start of this stretch.
  void assume_running();
  /// Appends a node with no loop in it. `facts` must hold for every lane, running or not.
  void add(const ir::NodePtr& node, const sym::Facts& facts);
  /// Ends the stretch.
  std::vector<ir::NodePtr> take_stretch();

  std::int64_t new_code() { return ++last_code_; }
  Labels open_labels(ir::NodeId target);
  /// Makes the running lanes for which `condition` holds wait for `code`.
  void wait_if(const ir::Value& condition, std::int64_t code, const sym::Facts& facts);
  void resume(std::int64_t code);

  /// Gives each lane its own copy of a register that is defined outside.
  void keep_in_lanes(ir::Container variable) { private_.insert(variable); }
  /// The lane's value of a variable, between stretches.
  ir::Value at_home(ir::Container variable);
  /// Appends the stores that set it.
  void put_at_home(ir::Container variable, const ir::Value& value,
                   std::vector<ir::NodePtr>& blocks);
  /// The element that holds the lane's state.
  ir::Memlet state() { return homes_of(state_).front(); }
  /// The definitions of the arrays, which go before all stretches.
  const std::vector<ir::NodePtr>& allocations() const { return allocations_; }
  /// Checks that raise the lane's failure, if it had one.
  std::vector<ir::NodePtr> failure_checks();

 private:
  /// A symbol or a register. The two draw their ids from one counter.
  using Variable = ir::Container;
  struct Failed {
    ir::NodePtr node;
    ir::Failure failure;
    std::int64_t code;
    std::vector<Variable> values;
  };

  ir::Value named(const ir::Value& value);
  void forget_loads();
  ir::Value named_early(const ir::Value& value);
  const std::vector<ir::Memlet>& homes_of(Variable variable);
  ir::Value read(Variable variable);
  void assign(Variable variable, const ir::Value& value);
  Variable new_variable(ir::DType dtype);
  ir::Expr translate(ir::Expr expr);
  ir::Value translate(const ir::Value& value, const sym::Facts& facts);
  bool is_in_bounds(const ir::Memlet& element, const sym::Facts& facts) const;
  ir::Value load_element(const ir::Memlet& element, const sym::Facts& facts);
  ir::Value load_unguarded(const ir::Memlet& element);
  ir::Value write_mask();
  void add_store(const ir::Store& store, const sym::Facts& facts);
  void add_choice(const ir::IfElse& choice, const sym::Facts& facts);
  void add_sequence(const ir::NodePtr& sequence, const sym::Facts& facts);
  void add_failure(const ir::NodePtr& node, const ir::Value& holds, const ir::Failure& failure,
                   const sym::Facts& facts);
  void stop_if(const ir::Value& condition, std::int64_t code);

  Setup setup_;
  ir::Names& names_;
  NodeMaker make_;
  Variable state_;
  Variable is_running_;  ///< Whether the state is zero. It has no home.
  ir::Symbol first_own_symbol_;
  std::set<Variable> private_;
  std::map<Variable, std::vector<ir::Memlet>> homes_;
  std::vector<ir::NodePtr> allocations_;
  std::map<ir::NodeId, Labels> labels_;
  std::vector<Failed> failures_;
  std::int64_t last_code_ = 1;  ///< gcc would take a choice between 1 and 0 for a cast.

  // Of the present stretch.
  std::vector<ir::NodePtr> blocks_;
  /// The loads that need no guard and follow no store. They go first, since a C compiler that
  /// makes branches of the choices would copy them into the arms, and then not vectorize.
  std::vector<ir::NodePtr> early_loads_;
  bool has_stored_ = false;
  /// The names of the tasklets so far, and of the loads since the last store.
  std::unordered_map<ir::Value, ir::Value> known_;
  std::set<Variable> undefined_;  ///< Registers that hold nothing unless they are in `written_`.
  std::map<Variable, ir::Value> loaded_;
  std::map<Variable, ir::Value> written_;
  ir::Value path_ = ir::boolean(true);  ///< The conditions of the enclosing branches.
};

}  // namespace levada::transform
