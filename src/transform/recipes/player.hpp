#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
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
  /// A transformation, a parameter or nothing, and a loop or all of them.
  using Topic = std::tuple<std::string, std::string, std::optional<std::uint32_t>>;

  /// What a step says on one topic.
  struct Wish {
    std::size_t step;
    std::int64_t value;
  };

  /// A loop of the normal form may have several descendants, so a question may come again.
  struct Asked {
    bool is_constant = true;  ///< It had one answer each time.
    bool departs = false;     ///< Some answer was not the usual one.
  };

  struct Region {
    std::uint32_t first;
    std::uint32_t count;
    Recipe recipe;
    std::map<Topic, Wish> wishes = {};
    std::vector<Question> questions = {};
    std::map<Topic, std::pair<std::size_t, Asked>> asked = {};  ///< With places in `questions`.

    /// That of the last step that bears on the topic.
    const Wish* wish_for(const Topic& topic) const;
    bool was_asked(const Topic& topic) const;
    std::optional<std::string> objection_to(std::size_t position) const;
  };

  std::int64_t answer(const Knob& knob, const ir::Node& node, std::int64_t usual);

  std::vector<Region> regions_;
};

}  // namespace levada::transform
