#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "transform/recipes/advisor.hpp"

namespace levada::transform {

/// A decision about one node, in words for the user.
struct Remark {
  /// What a rewrite is worth beside the code that a C compiler makes of the plain loop.
  enum class Kind : std::uint8_t {
    Gain,
    Minor,               ///< The C compiler does it too, or it only prepares for threads.
    Split,               ///< Of a range. It pays if a part then runs in vectors.
    ConditionInVectors,  ///< It pays unless there are loops under the condition.
    Keeping,             ///< No rewrite: why the node stays as it is, so far.
  };

  ir::NodeId node;
  ir::Location location;
  std::string text;
  Kind kind = Kind::Gain;
  /// Where the node's work is done now, if it has been fused into another.
  std::optional<ir::Location> fused_into = {};
};

/// What a pass is asked, and where it explains itself.
struct Settings {
  /// Whether sums and products of floats may be taken in another order than written.
  bool reorder = true;
  /// Null if nobody is listening.
  std::vector<Remark>* remarks = nullptr;
  /// Whether the work is for a GPU, which wants it in large pieces and not cut to fit a cache.
  bool for_device = false;
  /// Null if the heuristics have the last word.
  Advisor* advisor = nullptr;

  /// Asked once a transformation is known to be legal at `node`.
  bool decide(std::string_view transformation, const ir::Node& node, bool usual = true) const {
    return advisor ? advisor->decide(transformation, node, usual) : usual;
  }
  /// Any value within the knob's range must give the same results.
  std::int64_t choose(const Knob& knob, const ir::Node& node, std::int64_t usual) const {
    return advisor ? advisor->choose(knob, node, usual) : usual;
  }

  void remark(const ir::Node& node, std::string text,
              Remark::Kind kind = Remark::Kind::Gain) const {
    if (remarks) remarks->push_back({node.id, node.location, std::move(text), kind});
  }
  void remark_on_fusing(const ir::Node& node, ir::Location into, std::string text) const {
    if (remarks)
      remarks->push_back({node.id, node.location, std::move(text), Remark::Kind::Minor, into});
  }
  void remark_on_keeping(const ir::Node& node, std::string text) const {
    remark(node, std::move(text), Remark::Kind::Keeping);
  }
};

}  // namespace levada::transform
