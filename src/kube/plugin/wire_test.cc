#include "kube/plugin/wire.h"

#include <gtest/gtest.h>

namespace gpuward::kube::wire {
namespace {

TEST(Wire, TheSizeOfAListIsKnownToTheByteBeforeItIsMade) {
  for (const int count : {1, 10, 11, 62, 63, 3844, 3845, 240'000}) {
    const Resource counted{{{.id = "", .style = Lot::Style::kShort, .replicas = count}}};
    const Resource sick{{{.id = "GPU-a", .replicas = count, .trouble = "lost", .numa_node = 1}}};
    EXPECT_EQ(LargestListOf(counted), ListAndWatchResponse(counted).size()) << count;
    EXPECT_EQ(LargestListOf(sick), ListAndWatchResponse(sick).size()) << count;
  }
}

}  // namespace
}  // namespace gpuward::kube::wire
