#include "transform/recipes/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/document.hpp"

namespace levada::transform {
namespace {

// docs/recipes.md lists these limits.
constexpr DocumentKind kRecipe{"recipe", "levada-recipe", 1, 4 << 20, 8};
constexpr std::size_t kMaxSteps = 20000;
constexpr std::size_t kMaxParameters = 16;
constexpr std::size_t kMaxNameLength = 40;

constexpr auto kStepFields =
    std::to_array<std::string_view>({"transformation", "loop", "applies", "parameters", "tuned"});

/// Names reach terminals as they are, so they hold nothing that one would act on.
void check_name(const std::string& name, const Field& place) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == ' ';
  };
  if (name.empty() || name.size() > kMaxNameLength || !std::ranges::all_of(name, is_plain)) {
    place.fail(fmt::format("must be a name of up to {} lowercase letters, digits and spaces",
                           kMaxNameLength));
  }
}

Step read_step(const Field& field) {
  // A misspelled field would otherwise be dropped in silence.
  field.for_each_member([](const std::string& key, const Field& member) {
    if (std::ranges::count(kStepFields, key) == 0)
      member.fail(fmt::format("is unknown. A step has: {}", fmt::join(kStepFields, ", ")));
  });
  Step step;
  step.transformation = field["transformation"].text();
  check_name(step.transformation, field["transformation"]);
  if (field.has("loop")) step.loop = field["loop"].count();
  if (field.has("applies")) step.applies = field["applies"].truth();
  if (field.has("parameters")) {
    field["parameters"].for_each_member([&](const std::string& name, const Field& value) {
      check_name(name, value);
      step.parameters.emplace(name, value.int64());
      if (step.parameters.size() > kMaxParameters)
        field.fail(fmt::format("has more than {} parameters", kMaxParameters));
    });
  }
  step.is_tuned = !field.has("tuned") || field["tuned"].truth();
  return step;
}

std::string in_quotes(const std::string& text) { return nlohmann::json(text).dump(); }

std::string line_of(const Step& step) {
  std::string line = fmt::format("{{\"transformation\": {}", in_quotes(step.transformation));
  if (step.loop) line += fmt::format(", \"loop\": {}", *step.loop);
  if (step.applies) line += fmt::format(", \"applies\": {}", *step.applies);
  std::vector<std::string> parameters;
  parameters.reserve(step.parameters.size());
  for (const auto& [name, value] : step.parameters)
    parameters.push_back(fmt::format("{}: {}", in_quotes(name), value));
  if (!parameters.empty())
    line += fmt::format(", \"parameters\": {{{}}}", fmt::join(parameters, ", "));
  return line + fmt::format(", \"tuned\": {}}}", step.is_tuned);
}

}  // namespace

std::string to_json(const Recipe& recipe) {
  std::string text = fmt::format("{{\"format\": \"{}\", \"version\": {}, \"steps\": [",
                                 kRecipe.format, kRecipe.version);
  for (const Step& step : recipe)
    text += fmt::format("\n  {}{}", line_of(step), &step == &recipe.back() ? "\n" : ",");
  return text + "]}\n";
}

Recipe recipe_from_json(std::string_view text) {
  const Document document(text, kRecipe);
  const Field root = document.root();
  Recipe recipe;
  root["steps"].for_each([&](const Field& step) {
    if (recipe.size() == kMaxSteps)
      kRecipe.refuse(fmt::format("it has more than {} steps", kMaxSteps));
    recipe.push_back(read_step(step));
  });
  return recipe;
}

std::string to_string(const Step& step) {
  std::string text =
      fmt::format("{}{} {}", step.applies == false ? "do not " : "", step.transformation,
                  step.loop ? fmt::format("at loop {}", *step.loop) : "everywhere");
  std::string_view separator = ":";
  for (const auto& [name, value] : step.parameters) {
    text += fmt::format("{} {} {}", separator, name, value);
    separator = ",";
  }
  return text;
}

}  // namespace levada::transform
