#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "driver/executable.hpp"
#include "driver/pipeline.hpp"
#include "ir/walk.hpp"
#include "machine/foreign.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "transform/recipes/player.hpp"
#include "transform/recipes/sites.hpp"

namespace levada::python {
namespace {

namespace nb = nanobind;

using ir::Program;
using Question = std::tuple<std::string, std::string, std::uint32_t, std::uint32_t, std::int64_t,
                            std::int64_t, std::vector<std::int64_t>>;

transform::Settings settings_for(bool reorder, const std::string& target) {
  return {.reorder = reorder, .for_device = target != driver::kCpu};
}

/// The length of each loop of the entry, by its site, if the parameters settle it.
std::map<std::uint32_t, std::int64_t> lengths_in(const ir::Function& entry,
                                                 const std::vector<std::int64_t>& integers) {
  sym::Substitution values;
  for (const ir::Parameter& parameter : entry.parameters) {
    const auto* scalar = std::get_if<ir::ScalarParameter>(&parameter.kind);
    if (scalar && scalar->dtype == ir::DType::Int64 && values.size() < integers.size())
      values.emplace(scalar->symbol, integers[values.size()]);
  }
  std::map<std::uint32_t, std::int64_t> lengths;
  for_each_node(entry.body, [&](const ir::NodePtr& node) {
    const ir::Loop* loop = node->as_loop();
    try {
      if (const auto length =
              loop ? substitute(loop->end - loop->begin, values).as_constant() : std::nullopt)
        lengths.emplace(node->location.site, *length);
    } catch (const sym::Overflow&) {
      return;  // far too long to matter
    }
  });
  return lengths;
}

std::tuple<Program, std::string, std::vector<std::string>, std::vector<Question>> played(
    const Program& normal, const std::optional<std::string>& text, bool reorder,
    const std::string& target, const std::optional<std::vector<std::int64_t>>& integers) {
  transform::Recipe recipe = text ? transform::recipe_from_json(*text) : transform::Recipe{};
  Program program = normal;
  std::uint32_t next_site = 1;
  ir::NodePtr& body = program.functions.at(0).body;
  body = transform::number_sites(body, next_site);

  const auto lengths =
      lengths_in(program.functions[0], integers.value_or(std::vector<std::int64_t>{}));

  transform::Player player;
  const std::size_t region = player.add_region(1, next_site - 1, std::move(recipe));
  transform::Settings settings = settings_for(reorder, target);
  settings.advisor = &player;
  // Only a loop nest of C is planned for a processor, and it is built as `compile_nest` would.
  program = driver::specialize(
      std::move(program), settings,
      machine::foreign() ? driver::Products::Generated : driver::Products::ByRuntime);

  std::vector<Question> questions;
  for (transform::Question each : player.questions(region)) {
    // The only length worth fixing is the one that the loop has.
    if (integers && each.transformation == "fix length") {
      const auto length = lengths.find(each.loop + 1);
      const bool is_short =
          length != lengths.end() && length->second > 0 && length->second <= each.values.back();
      if (!is_short) continue;
      each.values = {0, length->second};
    }
    questions.emplace_back(each.transformation, each.parameter, each.loop, each.line, each.usual,
                           each.answer, each.values);
  }
  return {std::move(program), to_json(player.recorded(region)), player.objections(region),
          std::move(questions)};
}

std::vector<std::string> describe_recipe(const std::string& text) {
  std::vector<std::string> lines;
  for (const transform::Step& step : transform::recipe_from_json(text)) {
    if (step.is_tuned) lines.push_back(to_string(step));
  }
  return lines;
}

}  // namespace

void bind_recipes(nb::module_& module) {
  const WithoutGil without_gil;
  nb::borrow<nb::class_<Program>>(nb::type<Program>())
      .def(
          "normalized",
          [](const Program& program, bool reorder) {
            return driver::normalize(program, {.reorder = reorder});
          },
          nb::arg("reorder"), without_gil)
      .def(
          "specialized",
          [](const Program& normal, bool reorder, const std::string& target) {
            return driver::specialize(normal, settings_for(reorder, target));
          },
          nb::arg("reorder"), nb::arg("target"), without_gil)
      .def("played", &played, nb::arg("recipe").none(), nb::arg("reorder"), nb::arg("target"),
           nb::arg("integers") = nb::none(), without_gil);
  module.def("describe_recipe", &describe_recipe, nb::arg("recipe"));
}

}  // namespace levada::python
