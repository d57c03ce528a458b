#include "codegen/parts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace levada::codegen {
namespace {

/// Less text than this is compiled in the time that it takes to start another compiler.
constexpr std::size_t kLeastPartBytes = 6000;

std::size_t bytes_of(const Definition& definition) {
  return definition.inlined.size() + definition.body.size();
}

/// The part of each definition. Those that stand alone go to the shortest part, longest first.
std::vector<int> deal(const std::vector<Definition>& definitions, int most_parts) {
  std::vector<std::size_t> free;
  std::size_t free_bytes = 0;
  std::size_t bound_bytes = 0;
  for (std::size_t n = 0; n < definitions.size(); ++n) {
    if (definitions[n].stands_alone) free.push_back(n);
    (definitions[n].stands_alone ? free_bytes : bound_bytes) += bytes_of(definitions[n]);
  }
  // The build takes as long as its longest part, so further parts would gain nothing.
  const std::size_t part_bytes = std::max(kLeastPartBytes, bound_bytes / 2);
  std::vector<std::size_t> sizes(std::min<std::size_t>(
      most_parts, free_bytes < kLeastPartBytes ? 1 : 2 + free_bytes / (2 * part_bytes)));
  sizes.front() = bound_bytes;
  std::ranges::stable_sort(free, std::greater{},
                           [&](std::size_t n) { return bytes_of(definitions[n]); });
  std::vector<int> parts(definitions.size());
  for (const std::size_t n : free) {
    const auto shortest = std::ranges::min_element(sizes);
    *shortest += bytes_of(definitions[n]);
    parts[n] = static_cast<int>(shortest - sizes.begin());
  }
  return parts;
}

}  // namespace

DealtText deal_into_parts(const std::vector<Definition>& definitions, int most_parts) {
  const std::vector<int> parts = deal(definitions, most_parts);
  DealtText dealt{{}, std::ranges::max(parts) + 1};
  const char* linkage = dealt.parts > 1 ? "__attribute__((visibility(\"hidden\")))" : "static";
  for (const Definition& definition : definitions) {
    if (!definition.is_exported)
      dealt.text += fmt::format("{}{} {};\n", definition.types, linkage, definition.signature);
  }
  for (int part = 0; part < dealt.parts; ++part) {
    if (dealt.parts > 1)
      dealt.text += fmt::format("\n#if !defined LEVADA_PART || LEVADA_PART == {}", part);
    for (std::size_t n = 0; n < definitions.size(); ++n) {
      if (parts[n] == part)
        dealt.text += fmt::format("\n{}{} {{\n{}}}\n", definitions[n].inlined,
                                  definitions[n].signature, definitions[n].body);
    }
    if (dealt.parts > 1) dealt.text += "#endif\n";
  }
  return dealt;
}

}  // namespace levada::codegen
