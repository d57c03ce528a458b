// The stored form of recipes, and what a player makes of them.
#include <gmock/gmock.h>

#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"
#include "transform/recipes/catalog.hpp"
#include "transform/recipes/player.hpp"

namespace levada::test {
namespace {

using namespace transform;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Recipe with_steps(const std::string& steps) {
  return recipe_from_json(R"({"format": "levada-recipe", "version": 1, "steps": [)" + steps + "]}");
}

void expect_refusal(const std::function<void()>& action, const std::string& cause) {
  EXPECT_THAT(action, testing::ThrowsMessage<Refusal>(HasSubstr(cause)));
}

std::string version_one() {
  return read_file(std::filesystem::path(__FILE__).parent_path() / "recipe_version1.json");
}

TEST(Recipe, VersionOneStillOpens) {
  EXPECT_THAT(recipe_from_json(version_one()),
              ElementsAre(Step{"tile time", 0, true, {{"depth", 16}, {"front bytes", 8192}}, true},
                          Step{"fuse loops", 3, false, {}, true},
                          Step{"vectorize", {}, {}, {{"abreast", 2}}, true},
                          Step{"use threads", 0, true, {}, false}));
}

TEST(Recipe, IsWrittenAStepToALineAndReadsBack) {
  const Recipe recipe = recipe_from_json(version_one());
  EXPECT_EQ(recipe_from_json(to_json(recipe)), recipe);
  EXPECT_EQ(std::ranges::count(to_json(recipe), '\n'), recipe.size() + 2);
  EXPECT_THAT(recipe_from_json(to_json({})), IsEmpty());
}

TEST(Recipe, OpensAsAnEditorOnWindowsSavesIt) {
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : version_one()) text += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(recipe_from_json(text), recipe_from_json(version_one()));
}

TEST(Recipe, ReadsWellToPeople) {
  const Recipe recipe = recipe_from_json(version_one());
  EXPECT_EQ(to_string(recipe[0]), "tile time at loop 0: depth 16, front bytes 8192");
  EXPECT_EQ(to_string(recipe[1]), "do not fuse loops at loop 3");
  EXPECT_EQ(to_string(recipe[2]), "vectorize everywhere: abreast 2");
}

TEST(Recipe, AFaultIsRefusedWithItsPlace) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"loop": 1})", R"(steps[0] lacks "transformation")"},
      {R"({"transformation": "unroll", "aplies": true})", R"("aplies" is unknown)"},
      {R"({"transformation": "unroll", "loop": -1})", "steps[0].loop must be an integer from 0"},
      {R"({"transformation": "unroll", "applies": 1})", "must be true or false"},
      {R"({"transformation": "unroll", "parameters": {"factor": 2.5}})", "must be an integer"},
      {R"({"transformation": "\u001b[2J"})", "must be a name"},
      {R"({"transformation": "unroll", "parameters": {"": 2}})", "must be a name"},
      {"3", "steps[0] must be an object"},
      {"[[[[[[[[[]]]]]]]]]", "nests more than 8"},
      {"{", "it is not JSON"}};
  for (const auto& each : cases) expect_refusal([&] { with_steps(each.first); }, each.second);
  expect_refusal([] { recipe_from_json(R"({"format": "levada-recipe", "version": 2})"); },
                 "format version 2");
  expect_refusal(
      [] {
        recipe_from_json(to_json(Recipe(20001, {"unroll", {}, {}, {}})));
      },
      "more than 20000 steps");
}

TEST(Catalog, EachKnobHasATransformationAndRisingValues) {
  for (const Knob& each : knobs()) {
    EXPECT_THAT(transformations(), testing::Contains(each.transformation));
    EXPECT_EQ(std::ranges::adjacent_find(each.values, std::greater_equal{}), each.values.end());
  }
}

/// One region, whose three loops have the sites from 5.
class Playing : public testing::Test {
 protected:
  void play(const std::string& steps) { player.add_region(5, 3, with_steps(steps)); }
  static ir::Node at(std::uint32_t site) { return {{}, {0, 40, site}, ir::Sequence{}}; }
  bool unrolls(std::uint32_t site, bool usual) { return player.decide("unroll", at(site), usual); }
  std::int64_t factor(std::uint32_t site, std::int64_t usual = 4) {
    return player.choose(knob("unroll", "factor"), at(site), usual);
  }

  Player player;
};

TEST_F(Playing, AStepBearsOnItsOwnLoopOfItsOwnRegion) {
  play(R"({"transformation": "unroll", "loop": 1, "applies": true})");
  player.add_region(8, 2, with_steps(R"({"transformation": "unroll", "applies": true})"));
  std::vector<std::uint32_t> unrolled;
  for (std::uint32_t site = 0; site < 12; ++site) {
    if (unrolls(site, false)) unrolled.push_back(site);
  }
  EXPECT_THAT(unrolled, ElementsAre(6, 8, 9));
  EXPECT_EQ(player.questions(0).size(), 3);
  EXPECT_EQ(player.questions(1).back().loop, 1);
}

TEST_F(Playing, ALaterStepOverridesAnEarlierOne) {
  play(R"({"transformation": "unroll", "loop": 0, "parameters": {"factor": 2}},
          {"transformation": "unroll", "parameters": {"factor": 3}},
          {"transformation": "unroll", "loop": 1, "parameters": {"factor": 8}})");
  EXPECT_THAT((std::vector{factor(5), factor(6), factor(7)}), ElementsAre(3, 8, 3));
  EXPECT_THAT(player.objections(0), IsEmpty());
}

TEST_F(Playing, TheRecordMarksWhatDepartsFromTheHeuristics) {
  play(R"({"transformation": "unroll", "loop": 1, "applies": false})");
  unrolls(5, true);
  factor(5);
  unrolls(6, true);
  unrolls(7, false);
  EXPECT_THAT(player.recorded(0), ElementsAre(Step{"unroll", 0, true, {{"factor", 4}}, false},
                                              Step{"unroll", 1, false, {}, true}));
}

TEST_F(Playing, WhatTheHeuristicsAnswerInTwoWaysIsLeftToThem) {
  play("");
  unrolls(5, true);
  unrolls(5, false);
  EXPECT_EQ(player.questions(0).size(), 1);
  EXPECT_THAT(player.recorded(0), IsEmpty());
}

TEST_F(Playing, WhatCannotBeFollowedIsIgnoredAndReported) {
  play(R"({"transformation": "levitate", "applies": true},
          {"transformation": "unroll", "loop": 3, "applies": true},
          {"transformation": "interchange", "loop": 0, "applies": true},
          {"transformation": "unroll", "loop": 0, "parameters": {"colour": 1}},
          {"transformation": "unroll", "loop": 0, "parameters": {"factor": 0}},
          {"transformation": "unroll", "loop": 1, "parameters": {"factor": 2}},
          {"transformation": "tile time", "loop": 0, "applies": false},
          {"transformation": "tile loops", "loop": 0, "applies": true, "tuned": false})");
  EXPECT_EQ(factor(5), 4);
  EXPECT_THAT(player.objections(0),
              ElementsAre(HasSubstr("no such transformation"), HasSubstr("has 3 loops"),
                          "interchange at loop 0 (it is not legal there)",
                          HasSubstr("no parameter \"colour\""), HasSubstr("from 2 to 8"),
                          HasSubstr("nothing that is done there depends on \"factor\"")));
}

}  // namespace
}  // namespace levada::test
