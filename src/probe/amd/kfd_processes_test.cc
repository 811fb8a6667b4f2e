#include "probe/amd/kfd_processes.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace gpuward::probe::amd {
namespace {

using namespace std::chrono_literals;

TEST(KfdProcesses, FilesThatAppearAfterAProcessIsFirstSeenAreRead) {
  const std::string root = fmt::format("{}gpuward-kfd-{}", testing::TempDir(), getpid());
  const std::string process = root + "/sys/class/kfd/kfd/proc/42";
  std::filesystem::create_directories(process);
  KfdProcesses processes(root);

  std::ofstream(process + "/vram_1") << "0\n";
  EXPECT_TRUE(processes.On(2, 1s).empty());
  std::ofstream(process + "/vram_2") << "4096\n";
  for (const auto now : {2s, 3s, 4s}) EXPECT_EQ(processes.On(2, now).size(), 1);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace gpuward::probe::amd
