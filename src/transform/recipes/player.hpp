#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "transform/recipes/advisor.hpp"
#include "transform/recipes/recipe.hpp"

namespace levada::transform {

/// A question that a pass asked.
struct Question {
  std::string transformation;
  std::string parameter;  ///< Empty if it asked whether to apply, which has the values 0 and 1.
  std::uint32_t loop;
  std::uint32_t line;
  std::int64_t usual;
  std::int64_t answer;
  std::vector<std::int64_t> values;
};

/// Answers from recipes, and records what was asked.
class Player final : public Advisor {
 public:
  /// The region has the sites from `first` up to `first + count`. Gives its number.
  std::size_t add_region(std::uint32_t first, std::uint32_t count, Recipe recipe);

  bool decide(std::string_view transformation, const ir::Node& node, bool usual) override;
  std::int64_t choose(const Knob& knob, const ir::Node& node, std::int64_t usual) override;

  /// Each once, in the order in which they first came.
  const std::vector<Question>& questions(std::size_t region) const;
  /// What was done, and what was left undone against the heuristics. Played again, it does the
  /// same.
  Recipe recorded(std::size_t region) const;
  /// The tuned steps of the region's recipe that could not be followed, each with the reason: the
  /// transformation is unknown or not legal there, or a parameter is unknown or out of range.
  std::vector<std::string> objections(std::size_t region) const;

 private:
  struct Region {
    std::uint32_t first;
    std::uint32_t count;
    Recipe recipe;
    std::vector<Question> questions = {};
  };
  std::vector<Region> regions_;
};

}  // namespace levada::transform
