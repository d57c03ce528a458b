#include <array>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>
#include <vector>

// Most changes to bytes stop at the JSON parser. These keep the text JSON, and reach the reader.
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepest = 200;
constexpr auto kEdges = std::to_array<std::int64_t>({0, 1, 2, -1, -8, 64, 65, INT32_MAX, UINT32_MAX,
                                                     std::int64_t{1} << 40, std::int64_t{1} << 62,
                                                     INT64_MAX, INT64_MIN});

struct Part {
  Json* value;
  std::string key;  ///< Its own, or that of the list that holds it.
};

/// False if it nests so deeply that copying or writing it could overflow the stack.
bool collect(Json& value, const std::string& key, std::vector<Part>& parts, std::size_t depth) {
  parts.push_back({&value, key});
  if (!value.is_structured()) return true;
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (depth == kDeepest ||
        !collect(*item, value.is_object() ? item.key() : key + "[]", parts, depth + 1)) {
      return false;
    }
  }
  return true;
}

void mutate(const std::vector<Part>& parts, std::mt19937& random) {
  const auto below = [&](std::size_t count) { return random() % count; };
  const Part& chosen = parts[below(parts.size())];
  Json& value = *chosen.value;
  if (below(2) == 0) {
    // Another value of the same field is likely to pass the reader, and so to reach the verifier.
    std::vector<const Json*> peers;
    for (const Part& part : parts) {
      if (part.key == chosen.key) peers.push_back(part.value);
    }
    value = Json(*peers[below(peers.size())]);
  } else if (value.is_number_integer()) {
    const std::uint64_t nearby = value.get<std::uint64_t>() + below(7) - 3;
    value = below(3) == 0 ? kEdges[below(kEdges.size())] : static_cast<std::int64_t>(nearby);
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else if (value.is_string() && below(2) == 0) {
    value = value.get<std::string>() + "\x1b[2J\"\\\n";
  } else if (value.is_array() && !value.empty() && below(2) == 0) {
    value.insert(value.begin() + static_cast<long>(below(value.size() + 1)),
                 Json(value[below(value.size())]));
  } else if (value.is_structured() && !value.empty()) {
    value.erase(std::next(value.begin(), static_cast<long>(below(value.size()))));
  } else {
    value = Json(*parts[below(parts.size())].value);
  }
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  Json document = Json::parse(data, data + size, nullptr, false);
  std::vector<Part> parts;
  if (document.is_discarded() || !collect(document, "", parts, 0))
    return LLVMFuzzerMutate(data, size, room);
  mutate(parts, random);
  const std::string text = document.dump();
  if (text.size() > room) return LLVMFuzzerMutate(data, size, room);
  std::memcpy(data, text.data(), text.size());
  return text.size();
}
