#include "kube/plugin/messages.h"

#include <gtest/gtest.h>

#include "net/grpc/protobuf.h"
#include "stated.h"

namespace gpuward::kube::messages {
namespace {

TEST(Wire, TheSizeOfAListIsKnownToTheByteBeforeItIsMade) {
  for (const int count : {1, 10, 11, 62, 63, 3844, 3845, 240'000}) {
    const OfferedResource counted{
        {{.id = "", .id_style = OfferedDevice::IdStyle::kShort, .replicas = count}}};
    const OfferedResource unhealthy{
        {{.id = "GPU-a", .replicas = count, .why_unhealthy = "lost", .numa_node = 1}}};
    EXPECT_EQ(MaxListBytes(counted), ListAndWatchResponse(counted).size()) << count;
    EXPECT_EQ(MaxListBytes(unhealthy), ListAndWatchResponse(unhealthy).size()) << count;
  }
}

TEST(Wire, AContainersDevicesOverTheLimitAreLeftOut) {
  const std::size_t limit = Limit("A container's devices of one resource");
  const std::string devices = grpc::WriteMessage([&](grpc::pbf_writer& message) {
    message.add_string(1, "nvidia.com/gpu");
    for (std::size_t id = 1; id <= limit + 1; ++id) message.add_string(2, std::to_string(id));
  });
  const std::string answer = grpc::WriteMessage([&](grpc::pbf_writer& message) {
    grpc::pbf_writer(message, 1).add_message(3, grpc::WritePair("main", devices));
  });
  const std::vector<HeldDevice> held = ReadPodResourcesResponse(answer).value().held;
  ASSERT_EQ(held.size(), limit);
  EXPECT_EQ(held.back().id, std::to_string(limit));
}

}  // namespace
}  // namespace gpuward::kube::messages
