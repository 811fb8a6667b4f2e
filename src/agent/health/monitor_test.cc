#include "agent/health/monitor.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::agent {
namespace {

TEST(HealthMonitor, TheOldestRemovedCardKeepsOnlyItsUuidOnceTheLimitIsExceeded) {
  const std::size_t limit = Limit("Cards that have left a node");
  HealthMonitor monitor({}, "boot", {"GPU-from-history"});
  Node node{.name = "gpu01", .ready = true};
  const auto replace = [&](std::size_t number) {
    const std::string uuid = fmt::format("GPU-card-{}", number);
    node.gpus = {{.identity = {uuid}, .sample = {.attributes = {{"serial", "1234"}}}}};
    monitor.Annotate(node);
    node.gpus.clear();
    monitor.Forget(uuid, "it was accepted");
    monitor.Annotate(node);
  };
  const auto serial_of = [&](std::string_view uuid) {
    const std::vector<Gpu> absent = monitor.AbsentGpus(node);
    const Gpu* gpu = FindGpu(absent, uuid);
    return gpu ? std::optional<std::string>(AttributeOf(*gpu, "serial")) : std::nullopt;
  };

  for (std::size_t number = 0; number < limit; ++number) replace(number);
  EXPECT_EQ(serial_of("GPU-card-0"), "1234");
  replace(limit);
  EXPECT_EQ(serial_of("GPU-card-0"), "");
  EXPECT_EQ(serial_of("GPU-card-1"), "1234");
  EXPECT_EQ(serial_of("GPU-from-history"), "");
  EXPECT_EQ(serial_of("GPU-never-seen"), std::nullopt);
}

}  // namespace
}  // namespace gpuward::agent
