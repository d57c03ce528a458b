#include <gmock/gmock.h>

#include <set>

#include "runtime/counters/catalog.hpp"
#include "runtime/counters/cupti.hpp"
#include "runtime/counters/metric_check.hpp"

namespace levada::runtime::counters {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Straight from CUPTI, past the catalog.
std::vector<std::string> native_names(const std::string& chip) {
  const cupti::Host host(chip);
  std::vector<std::string> names;
  for (const int type : {cupti::kCounter, cupti::kRatio, cupti::kThroughput}) {
    const auto bases =
        cupti::call(cupti::ListBases{.pHostObject = host.object(), .metricType = type});
    for (const char* base : std::span(bases.ppMetricNames, bases.numMetrics)) {
      const auto suffixes = cupti::call(cupti::ListSuffixes{
          .pHostObject = host.object(), .metricType = type, .pMetricName = base});
      for (const char* suffix : std::span(suffixes.ppSubMetrics, suffixes.numOfSubmetrics))
        names.push_back(std::string(base) + suffix);
    }
  }
  return names;
}

class WithCupti : public testing::Test {
  void SetUp() override {
    try {
      Catalog::chips();
    } catch (const Unavailable& reason) {
      GTEST_SKIP() << reason.what();
    }
  }
};

void expect_round_trips(const std::string& chip, const std::vector<std::string>& natives) {
  for (const std::string& native : natives) {
    const std::string qualified = from_native(native).text();
    const auto metric = Catalog::of(chip).find(checked_metric_name(qualified, {&chip, 1}));
    if (!metric || metric->native != native || metric->name.text() != qualified)
      FAIL() << native << " does not come back from " << qualified;
  }
}

TEST_F(WithCupti, EveryNameOfGH100GoesToTheQualifiedFormAndBack) {
  const std::vector<std::string> natives = native_names("GH100");
  expect_round_trips("GH100", natives);

  std::set<std::string> stems;
  for (const std::string& native : natives) stems.insert(from_native(native).stem);
  std::size_t entries = 0;
  for (const auto& [name, base] : Catalog::of("GH100").bases()) entries += base.forms->size();
  EXPECT_EQ(entries, stems.size());

  std::uint32_t version = 0;
  ASSERT_EQ(cupti::function_named("cuptiGetVersion")(&version), 0);
  if (version / 100 != 1300) GTEST_SKIP() << "the number of names is known for CUDA 13.0 only";
  EXPECT_EQ(natives.size(), 150'179);
  EXPECT_EQ(entries, 37'596);
}

TEST_F(WithCupti, SoDoThoseOfTheOldestAndTheNewestChip) {
  for (const std::string& chip : {Catalog::chips().front(), Catalog::chips().back()})
    expect_round_trips(chip, native_names(chip));
}

TEST_F(WithCupti, AnEventMayBeOfAnyChipButMustBeOfOne) {
  EXPECT_TRUE(event_named("cuda:::CTC.TriageCompute.ctc__rx_bytes").is_on_gpu);
  EXPECT_THAT([] { event_named("cuda:::dram__byts:stat=sum"); },
              ThrowsMessage<Refusal>(EndsWith("is cuda:::dram__bytes:stat=sum")));
}

TEST(MetricNames, TheirFormIsCheckedWithoutCupti) {
  EXPECT_EQ(checked_metric_name("cuda:::a__b.c:device=12:stat=max_rate", {}).text(),
            "cuda:::a__b.c:stat=max_rate:device=12");
  EXPECT_THAT(
      [] { checked_metric_name("cuda:::a__b:stat=sum:stat=sum", {}); },
      ThrowsMessage<Refusal>(AllOf(HasSubstr("twice"), EndsWith("is cuda:::a__b:stat=sum"))));
}

TEST(MetricNames, ReadsCombineAsTheirStatDemands) {
  const auto of = [](const char* native) { return from_native(native).combination(); };
  EXPECT_EQ(of("a__b.sum"), Combination::Sum);
  EXPECT_EQ(of("a__b.sum.peak_sustained_active"), Combination::Sum);
  EXPECT_EQ(of("a__b.min"), Combination::Minimum);
  EXPECT_EQ(of("a__b.max.per_second"), Combination::Maximum);
  for (const char* native : {"a__b", "a__b.avg", "a__b.pct", "a__b.ratio", "a__b.max_rate",
                             "a__b.sum.per_second", "a__b.sum.pct_of_peak_sustained_active"}) {
    EXPECT_EQ(of(native), Combination::Mean) << native;
  }
}

}  // namespace
}  // namespace levada::runtime::counters
