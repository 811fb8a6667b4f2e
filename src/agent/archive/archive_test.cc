#include "agent/archive/archive.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::agent {
namespace {

TEST(Archive, IsBusyFromItsLimitUntilOneIsDone) {
  net::EventLoop loop;
  Archive archive(loop, "", [] {});
  for (std::size_t room = Limit("Requests waiting for the disk"); room > 0; --room) {
    EXPECT_FALSE(archive.IsBusy()) << room;
    archive.Post([](Ledger&) {}, [&] { loop.Stop(); });
  }
  EXPECT_TRUE(archive.IsBusy());
  loop.Run();
  EXPECT_FALSE(archive.IsBusy());
}

}  // namespace
}  // namespace gpuward::agent
