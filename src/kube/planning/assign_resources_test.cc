#include "kube/planning/assign_resources.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "config/kube_section.h"

namespace gpuward::kube {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TestNode {
 public:
  /// Each item of `gpus` lists the profiles of one GPU's MIG instances.
  TestNode(const std::vector<std::vector<std::string>>& gpus, std::string_view section) {
    for (int index = 0; const auto& profiles : gpus) {
      Gpu& gpu = node.gpus.emplace_back(
          Gpu{Vendor::kNvidia, index, index, {fmt::format("GPU-{}", index)}});
      for (const std::string& profile : profiles)
        gpu.sample.partitions.push_back(
            {fmt::format("MIG-{}-{}", index, gpu.sample.partitions.size()), profile});
      ++index;
    }
    EXPECT_TRUE(config::ApplyKube(*ParseYaml(section, "config"), policy));
  }

  std::vector<ResourceAssignment> All() {
    config::DeviceFilter excluded(ExcludedBy(policy), {});
    config::DeviceFilter named(NamedBy(policy), {});
    excluded.Resolve(node.gpus);
    named.Resolve(node.gpus);
    std::vector<std::string> warnings;
    return AssignResources(node, {policy, excluded, named, node.gpus}, warnings);
  }

  std::vector<std::string> Outcomes() {
    std::vector<std::string> outcomes;
    for (const ResourceAssignment& a : All())
      outcomes.push_back(a.IsAssigned() ? a.resource : a.why_not_offered);
    return outcomes;
  }

  Node node;
  config::KubePolicy policy;
};

TEST(ResourceAssignment, AnInstanceThatSharesItsMemoryNeedsANameOfItsOwn) {
  const std::vector<std::vector<std::string>> gpus{{"1g.10gb+me", "1c.3g.40gb"}};
  EXPECT_THAT(TestNode(gpus, "").Outcomes(),
              ElementsAre("nvidia.com/mig-1g.10gb.me", HasSubstr("no default resource name")));
  EXPECT_THAT(TestNode(gpus, "resources: [{gpus: all, profile: '*c.*', name: a.org/b}]").Outcomes(),
              ElementsAre("nvidia.com/mig-1g.10gb.me", "a.org/b"));
}

TEST(ResourceAssignment, TheFirstEntryThatMatchesAGpuApplies) {
  TestNode two({{}, {}}, "resources: [{gpus: 1, name: a.org/one}, {gpus: all, name: a.org/rest}]");
  EXPECT_THAT(two.Outcomes(), ElementsAre("a.org/rest", "a.org/one"));
}

TEST(ResourceAssignment, AGpuIsNotOfferedWholeWithAnExcludedInstanceInIt) {
  TestNode one({{"1g.10gb", "1g.10gb"}}, "mig_strategy: none");
  one.policy.exclude = {{{.by = Selector::By::kUuid, .value = "mig-0-1"}, "there"}};
  EXPECT_THAT(one.Outcomes(), ElementsAre("excluded by there"));
  one.policy.mig_strategy = config::MigStrategy::kMixed;
  EXPECT_THAT(one.Outcomes(), ElementsAre("nvidia.com/mig-1g.10gb", "excluded by there"));
}

TEST(ResourceAssignment, AVirtualFunctionIsAPartOfItsCard) {
  TestNode three({{}, {}, {}}, "exclude: [0]");
  std::vector<Gpu>& gpus = three.node.gpus;
  gpus[0].identity.pci_address = "0000:03:00.0";
  gpus[1].sample.attributes = {{"physical_function", "0000:03:00.0"}};
  EXPECT_THAT(three.Outcomes(),
              ElementsAre(HasSubstr("excluded"), HasSubstr("excluded"), "nvidia.com/gpu"));
  EXPECT_TRUE(DevicesOverlap(DeviceRef{gpus.data()}, {&gpus[1]}));
  EXPECT_FALSE(DevicesOverlap(DeviceRef{&gpus[2]}, {&gpus[1]}));
}

RC_GTEST_PROP(ResourceAssignment, NothingIsOfferedTwiceAndNothingThatIsExcluded, ()) {
  const auto profiles = rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("1g.10gb", "3g.40gb"));
  const auto gpus =
      *rc::gen::container<std::vector<std::vector<std::string>>>(4, rc::gen::scale(0.03, profiles));
  const auto index = rc::gen::inRange(0, 4);
  const int excluded = *index;
  TestNode node(gpus, fmt::format("{{exclude: [{}], mig_strategy: {}, resources: [{{gpus: {}, "
                                  "replicas: 2}}, {{gpus: [{}, {}], name: a.org/b}}]}}",
                                  excluded, *rc::gen::elementOf(kEnumNames<config::MigStrategy>),
                                  *index, *index, *index));
  const std::vector<ResourceAssignment> all = node.All();
  for (const ResourceAssignment& a : all) {
    RC_ASSERT(a.device.gpu->index != excluded || !a.IsAssigned());
    RC_ASSERT(std::ranges::count_if(all, [&](const ResourceAssignment& b) {
                return DevicesOverlap(a.device, b.device);
              }) == 1);
  }
}

RC_GTEST_PROP(NodeLabels, WhateverADriverCallsThingsKubernetesAcceptsThem,
              (const std::string& text)) {
  TestNode mixed({{text}, {}, {}, {}}, "resources: [{gpus: all, name: a.org/b}]");
  mixed.node.gpus[2].vendor = Vendor::kAmd;
  mixed.node.gpus[3].vendor = Vendor::kIntel;
  for (Gpu& gpu : mixed.node.gpus) {
    gpu.identity.name = gpu.identity.pci_id = text + text;
    mixed.node.drivers.push_back({gpu.vendor, DriverState::kOk, text});
  }
  const auto valid = testing::MatchesRegex("[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?");
  for (const auto& [name, value] : LabelsOf(mixed.node, mixed.All(), {}, mixed.policy)) {
    RC_ASSERT(testing::Value(name.substr(name.find('/') + 1), valid));
    RC_ASSERT(testing::Value(value, valid));
  }
}

}  // namespace
}  // namespace gpuward::kube
