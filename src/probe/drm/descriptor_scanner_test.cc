#include "probe/drm/descriptor_scanner.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "probe/drm/client_list.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Pair;
namespace fs = std::filesystem;

class DescriptorScannerTest : public testing::Test {
 protected:
  ~DescriptorScannerTest() override { fs::remove_all(root); }

  void AddDescriptor(int pid, int fd, const std::string& target) const {
    fs::create_directories(fmt::format("{}/{}/fd", root, pid));
    fs::create_symlink(target, fmt::format("{}/{}/fd/{}", root, pid, fd));
  }

  void AddProcesses(int processes) const {
    for (int link = 0; link < processes * 4; ++link)
      AddDescriptor(link / 4 + 1, link % 4, "/dev/null");
  }

  /// Scans once in each simulated second until a descriptor is found. Returns the seconds, or -1.
  int SecondsToFind(int max) {
    for (int second = 1; second <= max; ++second) {
      now += 1s;
      if (!scanner.Scan(now).descriptors.empty()) return second;
    }
    return -1;
  }

  const std::string root = fmt::format("{}gpuward-holders-{}", testing::TempDir(), getpid());
  DescriptorScanner scanner{root};
  std::chrono::seconds now{100};
};

TEST_F(DescriptorScannerTest, TheFirstScanSeesEveryProcess) {
  AddProcesses(50);
  AddDescriptor(20, 7, "/dev/dri/renderD129");
  AddDescriptor(20, 8, "/dev/kfd");
  AddDescriptor(30, 9, "/dev/dri/card1");
  AddDescriptor(40, 9, "/home/me/renderD129");
  const ScanResult scan = scanner.Scan(now);
  EXPECT_EQ(scan.coverage, ScanCoverage::kAll);
  EXPECT_THAT(scan.descriptors,
              ElementsAre(DrmDescriptor{20, 7, 129, false, true}, DrmDescriptor{30, 9, 1}));
}

TEST_F(DescriptorScannerTest, AmongManyProcessesTheSweepFindsAnOldProcessWithinItsBudget) {
  AddProcesses(500);
  scanner.Scan(now);
  const std::int64_t first_scan = scanner.Cost();
  AddDescriptor(500, 9, "/dev/dri/renderD128");
  const int seconds = SecondsToFind(60);
  EXPECT_GT(seconds, 5);
  EXPECT_LE(scanner.Cost() - first_scan, 210 * seconds);
}

TEST_F(DescriptorScannerTest, AmongManyProcessesANewProcessThatOpensItsGpuLateIsFoundSoon) {
  AddProcesses(2000);
  scanner.Scan(now);
  AddDescriptor(9000, 0, "/dev/null");
  ASSERT_EQ(SecondsToFind(7), -1);
  AddDescriptor(9000, 9, "/dev/dri/renderD128");
  EXPECT_NE(SecondsToFind(10), -1);
}

TEST_F(DescriptorScannerTest, AmongManyProcessesOnlyTheNewestPidsAreTriedAndThreadsAreSkipped) {
  AddProcesses(200);
  const auto write = [&](const std::string& file, std::string_view text) {
    ASSERT_TRUE(ReplaceFile(root + file, text, 0644));
  };
  write("/loadavg", "0.1 0.1 0.1 1/200 900\n");
  scanner.Scan(now);
  for (const int pid : {800, 902, 903}) AddDescriptor(pid, 9, "/dev/dri/renderD128");
  for (const char* status : {"/902/status", "/903/status"})
    write(status, "Name:\tx\nTgid:\t902\nPid:\t0\n");
  write("/loadavg", "0.1 0.1 0.1 1/202 904\n");
  EXPECT_THAT(scanner.Scan(now + 2s).descriptors, ElementsAre(DrmDescriptor{902, 9, 128}));
  fs::remove_all(root + "/903");
  EXPECT_EQ(scanner.Scan(now + 60s).descriptors.size(), 2);
}

TEST_F(DescriptorScannerTest, AProcessThatEndsIsForgotten) {
  AddProcesses(2);
  AddDescriptor(2, 9, "/dev/dri/renderD128");
  ASSERT_EQ(SecondsToFind(1), 1);
  fs::remove_all(root + "/2");
  EXPECT_THAT(scanner.Scan(now + 3s).descriptors, ElementsAre());
}

TEST_F(DescriptorScannerTest, AProcWithoutTheKernelsThreadsIsAContainers) {
  AddProcesses(2);
  fs::create_symlink("1", root + "/self");
  EXPECT_EQ(DescriptorScanner(root).Scan(now).coverage, ScanCoverage::kNamespaced);
}

TEST_F(DescriptorScannerTest, FindsADescriptorInTheRealProc) {
  fs::create_directories(root + "/dev/dri");
  const Fd node = Open(root + "/dev/dri/renderD130", O_RDONLY | O_CREAT).value();
  const DrmDescriptor expected{getpid(), node.Get(), 130};
  EXPECT_THAT(ScanProcess("/proc", getpid()).descriptors, ElementsAre(expected));
  EXPECT_TRUE(IsOpen("/proc", expected));
}

TEST(ClientList, ACommandsNameCannotPassForAPid) {
  EXPECT_THAT(
      ParseClientList("             command  tgid dev master a   uid      magic\n"
                      "                Xorg  1234   0   y    y     0          0\n"
                      "           7 1 n n x    55 128   n    n  1000          0\n"
                      "         Web Content    55 128   n    n  1000          0  <unset>  9\n")
          .value(),
      ElementsAre(Pair(55, 2), Pair(1234, 1)));
  EXPECT_EQ(ParseClientList(""), std::nullopt);
}

}  // namespace
}  // namespace gpuward::probe::drm
