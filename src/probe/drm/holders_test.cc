#include "probe/drm/holders.h"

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

class HoldersTest : public testing::Test {
 protected:
  ~HoldersTest() override { fs::remove_all(root); }

  void Give(int pid, int fd, const std::string& target) const {
    fs::create_directories(fmt::format("{}/{}/fd", root, pid));
    fs::create_symlink(target, fmt::format("{}/{}/fd/{}", root, pid, fd));
  }

  void Crowd(int processes) const {
    for (int link = 0; link < processes * 4; ++link) Give(link / 4 + 1, link % 4, "/dev/null");
  }

  /// Plays rounds of a second until a holder is found, and gives their number.
  int SecondsToFind(int most) {
    for (int second = 1; second <= most; ++second) {
      now += 1s;
      if (!holders.Search(now).descriptors.empty()) return second;
    }
    return -1;
  }

  const std::string root = fmt::format("{}gpuward-holders-{}", testing::TempDir(), getpid());
  Holders holders{root};
  std::chrono::seconds now{100};
};

TEST_F(HoldersTest, TheFirstSearchSeesEveryProcess) {
  Crowd(50);
  Give(20, 7, "/dev/dri/renderD129");
  Give(20, 8, "/dev/kfd");
  Give(30, 9, "/dev/dri/card1");
  Give(40, 9, "/home/me/renderD129");
  const Sighting sighting = holders.Search(now);
  EXPECT_EQ(sighting.sight, Sight::kAll);
  EXPECT_THAT(sighting.descriptors,
              ElementsAre(Descriptor{20, 7, 129, false, true}, Descriptor{30, 9, 1}));
}

TEST_F(HoldersTest, InACrowdAnOldProcessIsFoundInItsTurnAndWithinTheBudget) {
  Crowd(500);
  holders.Search(now);
  const std::int64_t first_look = holders.Cost();
  Give(500, 9, "/dev/dri/renderD128");
  const int seconds = SecondsToFind(60);
  EXPECT_GT(seconds, 5);
  EXPECT_LE(holders.Cost() - first_look, 210 * seconds);
}

TEST_F(HoldersTest, InACrowdAYoungProcessThatOpensItsGpuLateIsFoundSoon) {
  Crowd(2000);
  holders.Search(now);
  Give(9000, 0, "/dev/null");
  ASSERT_EQ(SecondsToFind(7), -1);
  Give(9000, 9, "/dev/dri/renderD128");
  EXPECT_NE(SecondsToFind(10), -1);
}

TEST_F(HoldersTest, InACrowdOnlyTheNewestPidsAreTriedAndThreadsArePassedOver) {
  Crowd(200);
  const auto write = [&](const std::string& file, std::string_view text) {
    ASSERT_TRUE(ReplaceFile(root + file, text, 0644));
  };
  write("/loadavg", "0.1 0.1 0.1 1/200 900\n");
  holders.Search(now);
  for (const int pid : {800, 902, 903}) Give(pid, 9, "/dev/dri/renderD128");
  for (const char* status : {"/902/status", "/903/status"})
    write(status, "Name:\tx\nTgid:\t902\nPid:\t0\n");
  write("/loadavg", "0.1 0.1 0.1 1/202 904\n");
  EXPECT_THAT(holders.Search(now + 2s).descriptors, ElementsAre(Descriptor{902, 9, 128}));
  fs::remove_all(root + "/903");
  EXPECT_EQ(holders.Search(now + 60s).descriptors.size(), 2);
}

TEST_F(HoldersTest, AProcessThatEndsIsForgotten) {
  Crowd(2);
  Give(2, 9, "/dev/dri/renderD128");
  ASSERT_EQ(SecondsToFind(1), 1);
  fs::remove_all(root + "/2");
  EXPECT_THAT(holders.Search(now + 3s).descriptors, ElementsAre());
}

TEST_F(HoldersTest, AProcWithoutTheKernelsThreadsIsAContainers) {
  Crowd(2);
  fs::create_symlink("1", root + "/self");
  EXPECT_EQ(Holders(root).Search(now).sight, Sight::kNamespaced);
}

TEST_F(HoldersTest, FindsADescriptorInTheRealProc) {
  fs::create_directories(root + "/dev/dri");
  const Fd node = Open(root + "/dev/dri/renderD130", O_RDONLY | O_CREAT).value();
  const Descriptor expected{getpid(), node.Get(), 130};
  EXPECT_THAT(Inspect("/proc", getpid()).descriptors, ElementsAre(expected));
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
