#include "agent/jobs/user_names.h"

#include <atomic>
#include <semaphore>
#include <thread>

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

TEST(UserNames, AFailedLookUpIsTriedAgainAndAKnownNameOutlastsAFailure) {
  std::atomic<bool> directory_is_up = false;
  std::atomic<int> look_ups = 0;
  std::counting_semaphore<> changed(0);
  UserNames names(
      [&](std::uint32_t) {
        const bool up = directory_is_up;
        ++look_ups;
        return up ? std::optional<std::string>("ada") : std::nullopt;
      },
      [&] { changed.release(); });

  EXPECT_EQ(names.Of(1000, 0s), "");
  changed.acquire();
  directory_is_up = true;
  EXPECT_EQ(names.Of(1000, UserNames::kTimeToKeepFailure - 1ms), "1000");
  EXPECT_EQ(look_ups, 1);

  names.Of(1000, UserNames::kTimeToKeepFailure);
  changed.acquire();
  EXPECT_EQ(names.Of(1000, 1min), "ada");

  // A fourth look-up begins only once the third has failed and been stored.
  directory_is_up = false;
  for (auto now = 1h; look_ups < 4; now += 1h) {
    EXPECT_EQ(names.Of(1000, now), "ada");
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace gpuward::agent
