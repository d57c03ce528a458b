#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"

namespace levada::driver {

/// A run of the nodes at the top of an entry function in normal form. It is what is captured and
/// tuned as one.
struct Region {
  std::size_t begin;
  std::size_t end;
  bool operator==(const Region&) const = default;
};

/// The id of a symbol or a container.
using Name = std::uint32_t;
inline Name name_of(ir::Symbol symbol) { return static_cast<Name>(symbol); }
Name name_of(const ir::Parameter& parameter);
/// What `node` itself defines for the rest of its sequence.
std::optional<Name> name_defined_by(const ir::Node& node);
/// Adds every name that `root` uses, wherever it is defined.
void add_names_used(const ir::NodePtr& root, std::set<Name>& names);

/// A loop, a product or a call, as opposed to the scalar code between those.
bool is_work(const ir::Node& node);

/// A sequential loop around other work. A nest on one line, such as a sum down the columns, is
/// none: it belongs with the array code around it.
bool is_sequential_nest(const ir::Node& node);
/// The arrays of words that a library writes under `root`. A random generator's state is one, and
/// some of its words are addresses.
std::set<ir::Container> written_with_addresses(const ir::NodePtr& root);

/// The top of an entry function, and what flows along it. The function must outlive this.
class Outline {
 public:
  explicit Outline(const ir::Function& entry);

  const ir::Function& entry() const { return entry_; }
  const analysis::Aliasing& aliasing() const { return aliasing_; }
  Region whole() const { return {0, nodes_.size()}; }
  std::span<const ir::NodePtr> nodes(Region region) const {
    return nodes_.subspan(region.begin, region.end - region.begin);
  }

  /// They cover the function. Each sequential loop around other loops is one, as a time loop is,
  /// and so is each stretch between those. Neighbors stay together if what one hands to the other
  /// holds addresses, which could not be saved.
  std::vector<Region> regions() const;

  /// Whether anything from `position` on uses a name of the top level, or a view of it.
  bool is_used_from(Name name, std::size_t position) const;
  /// The parameters and allocations that a region may write, by whatever name.
  std::set<ir::Container> written_in(Region region) const;

 private:
  bool holds_addresses(const ir::Node& node) const;

  const ir::Function& entry_;
  std::span<const ir::NodePtr> nodes_;
  analysis::Aliasing aliasing_;
  std::map<Name, std::size_t> last_use_;
  std::vector<std::set<ir::Container>> written_;  ///< By each node.
  std::set<ir::Container> with_addresses_;
};

}  // namespace levada::driver
