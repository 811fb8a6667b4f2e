#include "agent/history/store_worker.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::agent {
namespace {

TEST(StoreWorker, IsBusyFromItsLimitUntilOneIsDone) {
  net::EventLoop loop;
  StoreWorker store_worker(loop, "", [] {});
  for (std::size_t room = Limit("Requests waiting for the disk"); room > 0; --room) {
    EXPECT_FALSE(store_worker.IsBusy()) << room;
    store_worker.Post([](HistoryStore&) {}, [&] { loop.Stop(); });
  }
  EXPECT_TRUE(store_worker.IsBusy());
  loop.Run();
  EXPECT_FALSE(store_worker.IsBusy());
}

}  // namespace
}  // namespace gpuward::agent
