#include "kube/volcano/pod.h"

#include <gmock/gmock.h>

#include "base/text/strings.h"

namespace gpuward::kube::volcano {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Asking(std::string_view name, std::string_view limits, std::string_view more = "") {
  return fmt::format("{{name: {}, resources: {{limits: {{{}}}}}{}}}", name, limits, more);
}

constexpr std::string_view kOne = "volcano.sh/vgpu-number: 1";

/// Returns each container's name with its GPUs, or with the reason why it has none.
std::vector<std::string> Outcomes(std::string_view assigned, const std::vector<std::string>& apps,
                                  std::string_view init = "") {
  const VgpuPod pod =
      VgpuPod::From(ParseYaml(fmt::format("metadata: {{annotations: {{{}: '{}'}}}}\n"
                                          "spec: {{containers: [{}], initContainers: [{}]}}",
                                          kAssigned, assigned, Join(apps, ", "), init),
                              "pod")
                        .value())
          .value_or(VgpuPod{});
  std::vector<std::string> outcomes;
  for (const VgpuRequest& request : pod.VgpuRequests({})) {
    std::string& text = outcomes.emplace_back(request.container->name + ":");
    if (!request.shares) text += request.shares.error().message;
    for (const VgpuShare& share : request.shares.value_or(std::vector<VgpuShare>()))
      text += share.uuid;
  }
  return outcomes;
}

TEST(VolcanoPod, AContainerWithNoGpuDoesNotShiftTheOtherShares) {
  const std::vector apps{Asking("proxy", "cpu: 1"), Asking("x", kOne), Asking("log", ""),
                         Asking("y", "volcano.sh/vgpu-number: 2")};
  for (const char* assigned : {"A,N,1,1:;B,N,1,1:C,N,1,1:", ";A,N,1,1:;;B,N,1,1:C,N,1,1:;"})
    EXPECT_THAT(Outcomes(assigned, apps), ElementsAre("x:A", "y:BC"));
}

TEST(VolcanoPod, AContainerThatAsksOnlyForMemoryHasAListOfShares) {
  const std::vector apps{Asking("none", "volcano.sh/vgpu-number: 0"),
                         Asking("memory", "volcano.sh/vgpu-memory: 3k"), Asking("x", kOne)};
  EXPECT_THAT(Outcomes(";A,N,1,1:;B,N,1,1:", apps), ElementsAre("x:B"));
}

TEST(VolcanoPod, AnInitContainerBorrowsAndASidecarMayNot) {
  const std::vector apps{Asking("x", kOne)};
  EXPECT_THAT(Outcomes("A,N,1,1:", apps, Asking("init", kOne)), ElementsAre("init:A", "x:A"));
  EXPECT_THAT(Outcomes("A,N,1,1:", apps, Asking("side", kOne, ", restartPolicy: Always")),
              ElementsAre(HasSubstr("gives a sidecar no share"), "x:A"));
}

TEST(VolcanoPod, AnAnnotationThatDoesNotFitGivesNothing) {
  const std::vector apps{Asking("x", kOne)};
  EXPECT_THAT(Outcomes("A,N,1,1:B,N,1,1:", apps), ElementsAre(HasSubstr("not what it asks for")));
  EXPECT_THAT(Outcomes("A,N,1,1:;B,N,1,1:", apps), ElementsAre(HasSubstr("one list for each")));
  EXPECT_THAT(Outcomes("A,N,1:", apps), ElementsAre(HasSubstr("malformed")));
}

}  // namespace
}  // namespace gpuward::kube::volcano
