#include "config/kube_section.h"

#include <gmock/gmock.h>

#include "base/text/strings.h"
#include "config/nvidia_plugin_file.h"

namespace gpuward::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<KubePolicy> Read(std::string_view ours, std::string_view nvidia_file = "") {
  KubePolicy policy;
  std::vector<std::string> warnings;
  TRY(ApplyKube(TRY(ParseYaml(ours, "/etc/ours.yaml")), policy));
  if (!nvidia_file.empty())
    TRY(ApplyNvidiaPlugin(TRY(ParseYaml(nvidia_file, "nvidia.yaml")), policy, warnings));
  return policy;
}

std::string Refusal(std::string_view ours, std::string_view nvidia_file = "") {
  const Result<KubePolicy> policy = Read(ours, nvidia_file);
  return policy ? "it was accepted" : MessageWithHint(policy.error());
}

TEST(KubeSection, ANameThatKubeletWouldRefuseIsRefusedHere) {
  for (const char* name : {"gpu", "Example.com/gpu", "example.com/", "example.com/a b", "a/b/c",
                           "example.com/-gpu", "example..com/gpu", "kubernetes.io/gpu",
                           "requests.example.com/gpu", "gpuward.io/telemetry"}) {
    EXPECT_THAT(Refusal(fmt::format("resources: [{{gpus: 0, name: '{}'}}]", name)),
                HasSubstr("ours.yaml:1: name: " + Quoted(name)));
  }
  EXPECT_TRUE(Read("resources: [{gpus: 0, name: example.com/A100_x.1-b}]"));
}

TEST(KubeSection, AnEntryThatSaysNothingIsRefused) {
  EXPECT_THAT(Refusal("resources: [{replicas: 2}]"), HasSubstr("needs the key gpus"));
  EXPECT_THAT(Refusal("resources: [{gpus: 0}]"), HasSubstr("a name or replicas"));
  EXPECT_THAT(Refusal("resources: [{gpus: 0, replicas: 0}]"), HasSubstr("from 1 to 1000"));
}

TEST(KubeSection, MonitoringIsAllOrNoneOrByName) {
  EXPECT_EQ(Read("")->monitoring.size(), 0);
  EXPECT_EQ(Read("monitoring: true")->monitoring.size(), kMonitoringResources.size());
  EXPECT_EQ(Read("monitoring: gpu.intel.com/xe_monitoring")->monitoring.at(0).kernel_driver, "xe");
  EXPECT_THAT(Refusal("monitoring: [i915_monitoring]"), HasSubstr("gpu.intel.com/i915_monitoring"));
}

TEST(NvidiaPluginFile, SettingsThatNvidiasPluginDiscardsAreKept) {
  const KubePolicy policy = *Read("", R"(
version: v1
resources:
  gpus: [{pattern: "*A100*", name: a100}]
sharing:
  timeSlicing:
    renameByDefault: true
    resources:
      - {name: gpu, replicas: 4, devices: [1, "0:2"], rename: small}
      - {name: nvidia.com/a100, replicas: 2, devices: 3}
)");
  const ResourceRule& listed = policy.resources.at(0);
  EXPECT_EQ(listed.from, "nvidia.com/gpu");
  EXPECT_EQ(listed.name, "nvidia.com/small");
  EXPECT_EQ(listed.gpus.at(0).selector.text, "nvidia:1");
  EXPECT_EQ(listed.instances.at(0).second, 2);
  EXPECT_EQ(policy.resources.at(1).name, "nvidia.com/a100.shared");
  EXPECT_EQ(policy.resources.at(1).first, 3);
  EXPECT_EQ(policy.name_rules.at(0).name, "nvidia.com/a100");
  EXPECT_EQ(policy.mig_strategy, MigStrategy::kNone);
}

TEST(NvidiaPluginFile, OurOwnSettingsComeFirst) {
  const KubePolicy policy =
      *Read("{mig_strategy: mixed, device_list: cdi-cri}",
            "flags: {migStrategy: single, plugin: {deviceListStrategy: [envvar], "
            "sharedDevicesAllocationPolicy: packed}}");
  EXPECT_EQ(policy.mig_strategy, MigStrategy::kMixed);
  EXPECT_THAT(policy.device_list, ElementsAre(DeviceListStrategy::kCdiCri));
  EXPECT_EQ(policy.placement, ReplicaPlacement::kPack);
}

TEST(NvidiaPluginFile, AMisplacedKeyIsReportedWithItsLineAndItsPlace) {
  for (const auto& [text, where, hint] : {
           std::tuple("version: v1\nmigStrategy: mixed", ":2: migStrategy", "under flags"),
           {"flags:\n  migStrategy: none\n  passDeviceSpecs: true", ":3:", "under flags.plugin"},
           {"flags:\n  sharing: {}", ":2: sharing", "to the top level"},
           {"sharing:\n  renameByDefault: true", ":2:", "under sharing.timeSlicing"},
           {"sharing:\n  resources: []", ":2:", "under sharing.timeSlicing"},
           {"resources:\n  - {name: gpu, replicas: 2}", ":1:", "under sharing.timeSlicing"},
           {"sharing:\n  timeSlicing:\n    replicas: 2", ":3:", "sharing.timeSlicing.resources"},
       }) {
    EXPECT_THAT(Refusal("", text), testing::AllOf(HasSubstr(where), HasSubstr(hint))) << text;
  }
}

TEST(NvidiaPluginFile, UnsupportedSettingsAreRefusedByName) {
  EXPECT_THAT(Refusal("", "sharing: {mps: {resources: [{name: gpu, replicas: 2}]}}"),
              HasSubstr("does not run MPS"));
  EXPECT_THAT(Refusal("", "apiVersion: v1\nkind: ConfigMap"), HasSubstr("Kubernetes manifest"));
  EXPECT_THAT(Refusal("", "version: v2"), HasSubstr("v1"));
  for (const char* devices : {"0", "[]", "[a100]", "['0:x']", "[0-3]", "null"}) {
    EXPECT_THAT(Refusal("", fmt::format("sharing: {{timeSlicing: {{resources: [{{name: gpu, "
                                        "replicas: 2, devices: {}}}]}}}}",
                                        devices)),
                HasSubstr("nvidia.yaml:1: devices"))
        << devices;
  }
}

TEST(NvidiaPluginFile, NullsAndEmptySectionsMeanNothing) {
  EXPECT_TRUE(Read("", R"({"version": "v1", "flags": {"mpsRoot": "", "gdsEnabled": null,
      "nvidiaDriverRoot": "/"}, "sharing": {"timeSlicing": {}}, "imex": {}})"));
}

}  // namespace
}  // namespace gpuward::config
