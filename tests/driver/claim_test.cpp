#include "driver/claim.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.hpp"

namespace levada::driver {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class ClaimTest : public testing::Test {
 protected:
  /// The other process ends without releasing it, as if it were killed.
  bool another_process_gets_it() const {
    const pid_t child = fork();
    if (child == 0) {
      const Claim claim(file, 20ms);
      _exit(claim.is_held() ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status == 0;
  }

  const TemporaryFolder root;
  const fs::path file = root.path() / "claim";
};

TEST_F(ClaimTest, AWaitForAHolderThatNeverFinishesEnds) {
  Claim claim(file);
  ASSERT_TRUE(claim.is_held());
  EXPECT_FALSE(another_process_gets_it());
  EXPECT_TRUE(fs::exists(file));
  claim.release();
  EXPECT_FALSE(fs::exists(file));
  EXPECT_TRUE(another_process_gets_it());
}

TEST_F(ClaimTest, EndsWithItsProcess) {
  ASSERT_TRUE(another_process_gets_it());
  EXPECT_TRUE(fs::exists(file));
  EXPECT_TRUE(Claim(file).is_held());
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(ClaimTest, AProcessDoesNotWaitForItself) {
  const Claim outer(file);
  EXPECT_TRUE(Claim(file).is_held());
}

TEST_F(ClaimTest, AFileThatCannotBeMadeIsNoError) {
  EXPECT_FALSE(Claim(root.path() / "missing" / "claim").is_held());
}

}  // namespace
}  // namespace levada::driver
