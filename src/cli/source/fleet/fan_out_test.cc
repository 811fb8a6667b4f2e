#include "cli/source/fleet/fan_out.h"

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::cli::fleet {
namespace {

using namespace std::chrono_literals;

TEST(FanOut, AsksSoManyAtOnceAndTheRestAfterwards) {
  const std::size_t most = Limit("Nodes that a command asks at once");
  auto client = FleetClient::Open("127.0.0.1", "gpuward_0_0", "");
  ASSERT_TRUE(client);
  std::mutex mutex;
  std::condition_variable changed;
  std::set<std::thread::id> askers;
  const auto ask = [&](FleetClient&, std::size_t position) {
    std::unique_lock lock(mutex);
    askers.insert(std::this_thread::get_id());
    changed.notify_all();
    EXPECT_TRUE(changed.wait_for(lock, 1min, [&] { return askers.size() >= most; }));
    changed.wait_for(lock, 200ms, [&] { return askers.size() > most; });  // For one too many.
    return Part{std::to_string(position)};
  };
  const auto parts = FanOut(*client, std::vector<std::string>(most + 1), true, ask);
  EXPECT_EQ(askers.size(), most);
  EXPECT_EQ(parts.back().node, std::to_string(most));
}

}  // namespace
}  // namespace gpuward::cli::fleet
