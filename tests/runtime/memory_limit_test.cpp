#include "runtime/memory_limit.hpp"

#include <gtest/gtest.h>

#include "support/files.hpp"

namespace levada::runtime {
namespace {

TEST(UsableMemory, IsTheLeastLimitOfTheGroupsAboveTheProcess) {
  const TemporaryFolder mount;
  const auto write = [&](const std::string& name, std::string_view text) {
    std::filesystem::create_directories((mount.path() / name).parent_path());
    replace_file(mount.path() / name, text);
  };
  const auto usable_in = [&](std::string_view groups) {
    write("groups", groups);
    return usable_memory((mount.path() / "groups").c_str(), mount.path().c_str());
  };
  EXPECT_GT(usable_in("0::/\n"), 1 << 26);
  write("memory.max", "9000\n");
  write("job/memory.max", "5000\n");
  write("job/step/memory.max", "max\n");
  write("memory/job/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(usable_in("0::/\n"), 9000);
  EXPECT_EQ(usable_in("0::/outside/the/container\n"), 9000);
  EXPECT_EQ(usable_in("0::/job/step\n"), 5000);
  EXPECT_EQ(usable_in("5:cpu:/other\n4:memory:/job/step\n0::/\n"), 3000);
}

}  // namespace
}  // namespace levada::runtime
