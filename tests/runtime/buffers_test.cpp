#include "runtime/buffers.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <limits>
#include <set>
#include <thread>
#include <vector>

#include "runtime/blocks.hpp"

namespace levada::runtime {
namespace {

class Buffers : public testing::Test {
 protected:
  long live() const { return live_buffers() - live_at_start_; }
  void TearDown() override { EXPECT_EQ(live(), 0); }

 private:
  long live_at_start_ = live_buffers();
};

TEST_F(Buffers, AreAlignedAndKeepTheirBytesApart) {
  std::vector<levada_owner> buffers;
  for (long bytes = 0; bytes < 5 << 20; bytes += bytes / 7 + 1) {
    const levada_owner buffer = buffers.emplace_back(allocate(bytes, 0));
    ASSERT_TRUE(is_buffer(buffer));
    EXPECT_EQ(buffer % 64, 0U);
    EXPECT_EQ(buffer_bytes(buffer), bytes);
    std::memset(buffer_data(buffer), static_cast<int>(bytes % 100), bytes);
  }
  EXPECT_EQ(live(), std::ssize(buffers));
  for (const levada_owner buffer : buffers) {
    const std::string_view bytes(buffer_data(buffer), buffer_bytes(buffer));
    EXPECT_EQ(bytes, std::string(bytes.size(), static_cast<char>(bytes.size() % 100)));
    release(buffer);
  }
}

TEST_F(Buffers, AreReused) {
  for (const long bytes : {100L, 100'000L, 10'000'000L}) {
    const levada_owner first = allocate(bytes, 0);
    release(first);
    const levada_owner second = allocate(bytes + 1, 0);
    EXPECT_EQ(second, first);
    release(second);
  }
}

TEST_F(Buffers, LastUntilTheFinalRelease) {
  const levada_owner buffer = allocate(8, 0);
  retain(buffer);
  release(buffer);
  EXPECT_EQ(live(), 1);
  release(buffer);
}

TEST_F(Buffers, ThatHoldReferencesStartZeroedAndReleaseThem) {
  constexpr long kBytes = 3 * sizeof(levada_reference);
  const levada_owner dirty = allocate(kBytes, 0);
  std::memset(buffer_data(dirty), 0x10, kBytes);
  release(dirty);
  const levada_owner list = allocate(kBytes, 1);
  ASSERT_EQ(list, dirty);
  auto* references = reinterpret_cast<levada_reference*>(list);
  EXPECT_EQ(references[2].owner, 0U);
  references[0].owner = allocate(100'000, 0);
  references[1].owner = input_owner(4);
  EXPECT_EQ(live(), 2);
  release(list);
}

TEST_F(Buffers, OfAbsurdSizeAreRefused) {
  EXPECT_EQ(allocate(-1, 0), 0U);
  EXPECT_EQ(allocate(std::numeric_limits<long>::max(), 0), 0U);
}

TEST_F(Buffers, FailOnlyAfterThePoolIsEmptied) {
  release(allocate(1 << 20, 0));
  EXPECT_GT(pooled_bytes(), 0U);
  EXPECT_EQ(allocate(1L << 47, 0), 0U);
  EXPECT_EQ(pooled_bytes(), 0U);
}

TEST_F(Buffers, LeaveAFullPoolOldestFirst) {
  constexpr long kOld = 1 << 20;
  constexpr long kNew = 1 << 16;
  std::vector<levada_owner> buffers{allocate(kOld, 0)};
  while (buffers.size() < 300) buffers.push_back(allocate(kNew, 0));
  for (const levada_owner buffer : buffers) release(buffer);
  EXPECT_EQ(pooled_bytes(), 256U * kNew);
}

TEST_F(Buffers, OfOneLargeSizeStartOnDifferentCacheSets) {
  empty_pool();
  std::vector<levada_owner> buffers;
  std::set<levada_owner> offsets;
  while (buffers.size() < 8) offsets.insert(buffers.emplace_back(allocate(4 << 20, 0)) % 4096);
  EXPECT_EQ(offsets.size(), buffers.size());
  for (const levada_owner buffer : buffers) release(buffer);
}

TEST_F(Buffers, PassBetweenThreadsThatEnd) {
  const levada_owner shared = allocate(8, 0);
  std::vector<levada_owner> handed_over(4);
  {
    std::vector<std::jthread> threads;
    for (levada_owner& slot : handed_over) {
      threads.emplace_back([&] {
        for (long turn = 0; turn < 20'000; ++turn) {
          retain(shared);
          release(allocate(turn * 3, 0));
          release(shared);
        }
        slot = allocate(64, 0);
      });
    }
  }
  EXPECT_EQ(live(), 5);
  for (const levada_owner buffer : handed_over) release(buffer);
  release(shared);
}

}  // namespace
}  // namespace levada::runtime
