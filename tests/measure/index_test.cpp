#include "measure/capture/index.hpp"

#include <gmock/gmock.h>

#include "runtime/capture/program_digest.hpp"
#include "support/error.hpp"

namespace levada::capture {
namespace {

using runtime::capture::program_digest;

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

Json array(const char* dtype, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides,
           std::int64_t offset = 0, int buffer = 0) {
  return {{"name", "a"},      {"dtype", dtype},   {"shape", shape},   {"strides", strides},
          {"offset", offset}, {"buffer", buffer}, {"file", "e/a.npy"}};
}

std::string index_of(const std::vector<Json>& inputs, const Json& changes = Json::object()) {
  Json entry = Json::parse(R"({
    "function": "f", "scope": "region", "node": 1, "call": 0, "file": "f.py", "lines": [1, 2],
    "target": "cpu", "reorder": true, "bytes": 8, "program": "e/program.json",
    "program_digest": "0", "form": 0, "outputs": []})");
  entry["inputs"] = inputs;
  entry.merge_patch(changes);
  return Json{{"format", "levada-capture"}, {"version", 1}, {"entries", {entry}}}.dump();
}

std::string refusal(const std::string& text) try {
  parse_index(text);
  return "read";
} catch (const Refusal& error) {
  return error.what();
}

TEST(Index, ABufferHoldsAllItsArrays) {
  const Entry entry = parse_index(index_of({
      array("float64", {3, 4}, {-64, 8}, 128, 7),
      array("int32", {5, 9}, {4, 0}, 0, 2),
      array("float64", {2}, {8}, 200, 7),
      array("float64", {0, 9}, {-8, 1 << 30}, 0, 3),
  }))[0];
  EXPECT_THAT(entry.buffers, ElementsAre(216, 20, 0));
  EXPECT_EQ(entry.inputs[2].buffer, 0);
  EXPECT_THAT(entry.inputs[1].stored->shape, ElementsAre(5, 1));
}

TEST(Index, ANarrowViewMayStartItsBuffer) {
  const Entry entry = parse_index(index_of(
      {array("uint8", {4}, {1}), array("int16", {4}, {2}, 1), array("float64", {2}, {8}, 3)}))[0];
  EXPECT_EQ(entry.inputs[0].offset, 5);
  EXPECT_EQ(entry.inputs[2].offset, 8);
  EXPECT_THAT(entry.buffers, ElementsAre(24));
}

TEST(Index, RefusalsNameTheCause) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 39;
  const std::vector<std::int64_t> ones(65, 1);
  const std::pair<std::string, const char*> cases[] = {
      {index_of({array("float64", {3}, {-8}, 8)}),
       "inputs[0] has strides and an offset that reach"},
      {index_of({array("float64", {3}, {INT64_MIN})}), "before its buffer's start"},
      {index_of({array("float64", {3}, {8}, -8)}), "offset must be an integer from 0"},
      {index_of({array("float64", {3}, {12})}), "multiples of 8"},
      {index_of({array("float64", {3}, {8, 8})}), "one stride for each extent"},
      {index_of({array("float64", {3}, {8}), array("float64", {3}, {8}, 4)}), "cannot be aligned"},
      {index_of({array("float64", {3}, {kHuge})}), "more than 1 TiB"},
      {index_of({array("int8", {2}, {kHuge}), array("int8", {2}, {kHuge}, 0, 1)}), "1 TiB"},
      {index_of({array("int8", {1 << 21, 1 << 21}, {1, 1})}), "more than 1 TiB"},
      {index_of({array("int8", {kHuge, 0, kHuge}, {0, 0, 0})}), "63 bits"},
      {index_of({array("int8", ones, ones)}), "more than 64 axes"},
      {index_of({array("object", {3}, {8})}), "unknown \"object\""},
      {index_of({array("reference", {3}, {16})}), "unknown \"reference\""},
      {index_of({}, {{"program", "../program.json"}}), "leaves the folder"},
      {index_of({}, {{"program", "e/../../program.json"}}), "leaves the folder"},
      {index_of({}, {{"program", "/program.json"}}), "leaves the folder"},
      {index_of({}, {{"program", std::string("a\0b", 3)}}), "must be a file's name"},
      {index_of({}, {{"function", std::string(5000, 'f')}}), "longer than 4096 bytes"},
      {index_of({}, {{"lines", Json::array({1})}}), "a first and a last line"},
      {index_of({}, {{"raises", "IndexError"}}), "has both"},
      {index_of({}, {{"outputs", nullptr}}), "lacks \"outputs\""},
      {R"({"format": "levada-capture", "version": 2})", "format version 2"},
      {Json{{"format", "levada-capture"}, {"version", 1}, {"entries", std::vector(100001, 0)}}
           .dump(),
       "more than 100000 items"},
      {std::string(17, '['), "more than 16 levels"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal(text), HasSubstr(cause));
}

TEST(ProgramDigest, IgnoresWhatEditorsChange) {
  EXPECT_EQ(program_digest("\xEF\xBB\xBF{\r\n\t\"a\": 1}\r\n"), program_digest("{\"a\":1}"));
  EXPECT_NE(program_digest("{\"a\":2}"), program_digest("{\"a\":1}"));
}

}  // namespace
}  // namespace levada::capture
