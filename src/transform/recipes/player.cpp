#include "transform/recipes/player.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

constexpr std::array<std::int64_t, 2> kNoOrYes{0, 1};

bool is_within(std::span<const std::int64_t> values, std::int64_t value) {
  return values.front() <= value && value <= values.back();
}

}  // namespace

std::size_t Player::add_region(std::uint32_t first, std::uint32_t count, Recipe recipe) {
  Region& region = regions_.emplace_back(Region{first, count, std::move(recipe)});
  for (std::size_t position = 0; position < region.recipe.size(); ++position) {
    const Step& step = region.recipe[position];
    if (step.applies)
      region.wishes[{step.transformation, "", step.loop}] = {position, *step.applies};
    for (const auto& [name, value] : step.parameters)
      region.wishes[{step.transformation, name, step.loop}] = {position, value};
  }
  return regions_.size() - 1;
}

const Player::Wish* Player::Region::wish_for(const Topic& topic) const {
  const auto& [transformation, parameter, loop] = topic;
  const Wish* last = nullptr;
  for (const Topic& each : {topic, Topic{transformation, parameter, std::nullopt}}) {
    const auto found = wishes.find(each);
    if (found != wishes.end() && (!last || found->second.step > last->step)) last = &found->second;
  }
  return last;
}

std::int64_t Player::answer(const Knob& knob, const ir::Node& node, std::int64_t usual) {
  const std::uint32_t site = node.location.site;
  const auto region = std::ranges::find_if(regions_, [&](const Region& each) {
    return site >= each.first && site - each.first < each.count;
  });
  if (site == 0 || region == regions_.end()) return usual;

  const std::uint32_t loop = site - region->first;
  const Topic topic{knob.transformation, knob.name, loop};
  const Wish* wish = region->wish_for(topic);
  const std::int64_t given = wish && is_within(knob.values, wish->value) ? wish->value : usual;

  const auto [entry, is_new] = region->asked.try_emplace(topic, region->questions.size(), Asked{});
  if (is_new) {
    region->questions.push_back({std::string(knob.transformation),
                                 std::string(knob.name),
                                 loop,
                                 node.location.line,
                                 usual,
                                 given,
                                 {knob.values.begin(), knob.values.end()}});
  }
  auto& [position, asked] = entry->second;
  asked.is_constant &= region->questions[position].answer == given;
  asked.departs |= given != usual;
  return given;
}

bool Player::decide(std::string_view transformation, const ir::Node& node, bool usual) {
  return answer({transformation, "", kNoOrYes}, node, usual ? 1 : 0) != 0;
}

std::int64_t Player::choose(const Knob& knob, const ir::Node& node, std::int64_t usual) {
  return answer(knob, node, usual);
}

const std::vector<Question>& Player::questions(std::size_t region) const {
  return regions_.at(region).questions;
}

Recipe Player::recorded(std::size_t region) const {
  const Region& played = regions_.at(region);
  Recipe recipe;
  std::map<std::pair<std::string, std::uint32_t>, std::size_t> positions;
  for (const Question& question : played.questions) {
    const Asked& asked =
        played.asked.at({question.transformation, question.parameter, question.loop}).second;
    // Only the heuristics can give one question two answers, or an answer out of range.
    if (!asked.is_constant || !is_within(question.values, question.answer)) continue;
    if (question.answer == 0 && !asked.departs) continue;

    const auto [entry, is_new] =
        positions.try_emplace({question.transformation, question.loop}, recipe.size());
    if (is_new) recipe.push_back({question.transformation, question.loop, std::nullopt, {}});
    Step& step = recipe[entry->second];
    step.is_tuned |= asked.departs;
    if (question.parameter.empty()) {
      step.applies = question.answer != 0;
    } else {
      step.parameters.emplace(question.parameter, question.answer);
    }
  }
  return recipe;
}

bool Player::Region::was_asked(const Topic& topic) const {
  const auto& [transformation, parameter, loop] = topic;
  if (loop) return asked.contains(topic);
  const auto next = asked.lower_bound(topic);
  return next != asked.end() && std::get<0>(next->first) == transformation &&
         std::get<1>(next->first) == parameter;
}

std::optional<std::string> Player::Region::objection_to(std::size_t position) const {
  const Step& step = recipe[position];
  if (std::ranges::count(transformations(), step.transformation) == 0)
    return "there is no such transformation";
  if (step.loop && *step.loop >= count)
    return fmt::format("the region has {} loop{}", count, count == 1 ? "" : "s");
  const auto is_ignored = [&](const std::string& parameter) {
    const Topic topic{step.transformation, parameter, step.loop};
    return wish_for(topic)->step == position && !was_asked(topic);
  };
  if (step.applies == true && is_ignored(""))
    return step.loop ? "it is not legal there" : "it is not legal anywhere";
  const Wish* verdict = wish_for({step.transformation, "", step.loop});
  for (const auto& [name, value] : step.parameters) {
    const Knob* known = find_knob(step.transformation, name);
    if (!known) return fmt::format("it has no parameter \"{}\"", name);
    if (!is_within(known->values, value)) {
      return fmt::format("\"{}\" must be from {} to {}", name, known->values.front(),
                         known->values.back());
    }
    if (is_ignored(name) && !(verdict && verdict->value == 0))
      return fmt::format("nothing that is done there depends on \"{}\"", name);
  }
  return std::nullopt;
}

std::vector<std::string> Player::objections(std::size_t region) const {
  const Region& played = regions_.at(region);
  std::vector<std::string> found;
  for (std::size_t position = 0; position < played.recipe.size(); ++position) {
    const Step& step = played.recipe[position];
    if (const auto reason = step.is_tuned ? played.objection_to(position) : std::nullopt)
      found.push_back(fmt::format("{} ({})", to_string(step), *reason));
  }
  return found;
}

}  // namespace levada::transform
