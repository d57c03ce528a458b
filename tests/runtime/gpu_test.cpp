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
  Kernel build(const std::string&, std::string*) override { return this; }
  Kernel load(const std::string&) override { return nullptr; }
  void launch(Kernel, const Grid&, std::span<const Handle>, std::span<const long>) override {}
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

}  // namespace
}  // namespace levada::runtime::device
