#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"

namespace levada::transform {

/// A run of statements that gets a copy of the loop around it.
using Piece = std::vector<ir::NodePtr>;

/// The iterations that run together: no more than `most`, of the `trips` of the whole loop.
struct Slots {
  std::int64_t most;
  ir::Expr trips;
};

/// Carries what one piece of a loop's body defines to the later ones, when the loop is split among
/// them. What is cheap is computed again, and the rest gets an array with a place for each
/// iteration.
class Expansion {
 public:
  /// The pieces are plain, and in the order in which they will run.
  Expansion(const std::vector<Piece>& pieces, const analysis::Aliasing& aliasing);

  std::size_t array_count() const { return stored_.size() + shared_.size(); }
  /// The private arrays that gain an axis.
  const std::vector<ir::Layout>& widened() const { return widened_; }

  struct Result {
    std::vector<ir::NodePtr> allocations;  ///< They go before the piece's loop.
    std::vector<ir::NodePtr> body;         ///< Empty if the piece has nothing left to do.
  };
  /// Call it for each piece in turn. An iteration uses the place `slot`, one of `slots`.
  Result rewrite(const Piece& piece, ir::Expr slot, Slots slots, ir::Names& names);

 private:
  /// Where a private container lives between pieces.
  struct Home {
    ir::NodePtr definition;
    ir::Container array;
  };

  static ir::Container allocate(const ir::Node& origin, ir::DType dtype, ir::Layout layout,
                                Slots slots, ir::Names& names, Result& result);
  /// The `Let`s of earlier pieces that `nodes` use.
  std::set<ir::Symbol> imports_of(const Piece& nodes) const;
  bool is_cheap(const ir::Value& value) const;
  void require(ir::Symbol symbol, std::set<ir::Symbol>& seen);
  void fetch(ir::Symbol symbol, ir::Expr slot, std::set<ir::Symbol>& seen, Piece& body) const;

  const analysis::Aliasing& aliasing_;
  std::set<ir::Container> written_;
  std::map<ir::Symbol, ir::NodePtr> lets_;
  std::set<ir::Symbol> stored_;
  std::set<ir::Container> shared_;
  std::vector<ir::Layout> widened_;
  std::map<ir::Symbol, ir::Container> array_of_symbol_;
  std::map<ir::Container, Home> homes_;
};

}  // namespace levada::transform
