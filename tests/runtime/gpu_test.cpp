#include "runtime/device/gpu.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/error.hpp"

namespace levada::runtime::device {
namespace {

class WithoutFloat64 final : public Adapter {
 public:
  const Capabilities& capabilities() const override { return capabilities_; }
  Handle allocate(std::size_t) override { return 0; }
  void free(Handle) noexcept override {}
  void upload(Place, const void*, std::size_t) override {}
  void download(void*, Place, std::size_t) override {}
  void fill(Handle, std::uint8_t, std::size_t) override {}
  Kernel build(const std::string&, std::string*) override { return std::make_shared<int>(); }
  Kernel load(const std::string&) override { return nullptr; }
  void launch(const Kernel&, const Grid&, std::span<const Handle>, std::span<const long>) override {
  }
  void finish() override {}
  Mark mark() override { return nullptr; }
  double seconds_between(Mark, Mark) override { return 0; }
  void forget(Mark) noexcept override {}

 private:
  Capabilities capabilities_{Dialect::OpenCl, "Tiny", "tiny", 1, 1 << 20, 1 << 10, false};
};

TEST(Gpu, RefusesOnlyTheKernelsThatNeedTheFloat64ItLacks) {
  Gpu gpu(std::make_unique<WithoutFloat64>(), 0);
  EXPECT_THAT([&] { gpu.kernel("wide", "double x;", {}, {}); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("Tiny has no float64")));
  EXPECT_NE(gpu.kernel("narrow", "float x;", {}, {}), nullptr);
}

TEST(Gpu, KeepsOnlyTheKernelsThatWereUsedLast) {
  Gpu gpu(std::make_unique<WithoutFloat64>(), 0);
  const auto kernel = [&](const std::string& name) { return gpu.kernel(name, "", {}, {}); };
  const std::weak_ptr<void> busy = kernel("busy");
  const std::weak_ptr<void> idle = kernel("idle");
  for (std::size_t n = 2; n < Gpu::kMostKernels; ++n) kernel(std::to_string(n));
  EXPECT_FALSE(idle.expired());
  EXPECT_EQ(kernel("busy"), busy.lock());
  kernel("one too many");
  EXPECT_TRUE(idle.expired());
  EXPECT_FALSE(busy.expired());
  EXPECT_NE(kernel("idle"), nullptr);
}

}  // namespace
}  // namespace levada::runtime::device
