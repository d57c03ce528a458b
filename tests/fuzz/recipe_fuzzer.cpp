#include <cstdint>

#include "support/error.hpp"
#include "transform/recipes/recipe.hpp"

using namespace levada;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  transform::Recipe recipe;
  try {
    recipe = transform::recipe_from_json({reinterpret_cast<const char*>(data), size});
  } catch (const Refusal&) {
    return 0;
  }
  for (const transform::Step& step : recipe) {
    if (to_string(step).find('\x1b') != std::string::npos) __builtin_trap();
  }
  if (transform::recipe_from_json(to_json(recipe)) != recipe) __builtin_trap();
  return 0;
}
