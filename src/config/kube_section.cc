#include "config/kube_section.h"

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/config_file.h"

namespace gpuward::config {
namespace {

bool IsName(std::string_view text, std::size_t max_bytes, std::string_view allowed_inside) {
  const auto alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !text.empty() && text.size() <= max_bytes && alphanumeric(text.front()) &&
         alphanumeric(text.back()) && std::ranges::all_of(text, [&](char c) {
           return alphanumeric(c) || allowed_inside.contains(c);
         });
}

Result<ResourceRule> ReadResourceRule(const DocumentValue& entry) {
  TRY(entry.AllowOnly({"gpus", "profile", "name", "replicas", "one_per_container"}));
  ResourceRule rule{entry.Place()};
  for (const DocumentValue& value : entry.children) {
    if (value.key == "gpus") rule.gpus = TRY(ReadRules(value, false));
    if (value.key == "profile") rule.profile = TRY(value.Text());
    if (value.key == "name") rule.name = TRY(CheckResourceName(value, TRY(value.Text())));
    if (value.key == "replicas")
      rule.replicas = static_cast<int>(TRY(value.Integer(1, kMaxReplicas)));
    if (value.key == "one_per_container") rule.one_per_container = TRY(value.Boolean());
  }
  if (rule.gpus.empty() || (!entry.Find("name") && !entry.Find("replicas"))) {
    return entry.Reject("an entry needs the key gpus, and a name or replicas",
                        "write it like {gpus: 0, name: nvidia.com/gpu.shared, replicas: 10}");
  }
  return rule;
}

Result<std::vector<ResourceRule>> ReadResourceRules(const DocumentValue& list) {
  if (list.Items().size() > kMaxResourceRules)
    return list.Reject(fmt::format("the list has over {} entries", kMaxResourceRules));
  std::vector<ResourceRule> rules;
  for (const DocumentValue& entry : list.Items()) rules.push_back(TRY(ReadResourceRule(entry)));
  return rules;
}

Result<std::vector<MonitoringResource>> ReadMonitoring(const DocumentValue& value) {
  std::vector<MonitoringResource> chosen;
  if (const Result<bool> all = value.Boolean()) {
    if (*all) chosen.assign(kMonitoringResources.begin(), kMonitoringResources.end());
    return chosen;
  }
  std::array<std::string_view, kMonitoringResources.size()> names;
  std::ranges::transform(kMonitoringResources, names.begin(), &MonitoringResource::resource);
  for (const std::size_t position : TRY(value.ListOf(names)))
    chosen.push_back(kMonitoringResources[position]);
  return chosen;
}

Result<std::string> ReadPath(const DocumentValue& value) {
  const std::string text = TRY(value.Text());
  return text.starts_with('/') ? text : DirectoryOf(*value.file) + "/" + text;
}

Result<std::chrono::nanoseconds> ReadDuration(const DocumentValue& value) {
  const auto duration = ParseDuration(TRY(value.Text()));
  return duration ? duration : value.Reject(duration.error().message, duration.error().hint);
}

Result<> ApplyVolcano(const DocumentValue& section, VolcanoPolicy& policy) {
  TRY(section.AllowOnly({"enforcement", "hook_path", "handshake"}));
  for (const DocumentValue& value : section.children) {
    if (value.key == "enforcement") policy.enforcement = TRY(ReadWord<ShareEnforcement>(value));
    if (value.key == "hook_path") policy.hook_path = TRY(ReadHostPath(value));
    if (value.key == "handshake") policy.handshake = TRY(value.Boolean());
  }
  return {};
}

Result<> ApplyDra(const DocumentValue& section, KubePolicy& policy) {
  TRY(section.AllowOnly({"enforcement"}));
  for (const DocumentValue& value : section.children) {
    const bool evicts = TRY(value.OneOf(NameList("evict", "none"))) == 0;
    policy.dra_enforcement = evicts ? ShareEnforcement::kEvict : ShareEnforcement::kNone;
  }
  return {};
}

Result<> ApplyKey(const DocumentValue& value, KubePolicy& policy) {
  const std::string& key = value.key;
  if (key == "exclude") policy.exclude = TRY(ReadRules(value, false));
  if (key == "offer") policy.offer = TRY(value.Boolean());
  if (key == "resources") policy.resources = TRY(ReadResourceRules(value));
  if (key == "mig_strategy") policy.mig_strategy = TRY(ReadWord<MigStrategy>(value));
  if (key == "amd_naming") policy.amd_naming = TRY(ReadWord<AmdNaming>(value));
  if (key == "placement") policy.placement = TRY(ReadWord<ReplicaPlacement>(value));
  if (key == "monitoring") policy.monitoring = TRY(ReadMonitoring(value));
  if (key == "telemetry") policy.telemetry = TRY(value.Boolean());
  if (key == "labels") policy.labels = TRY(value.Boolean());
  if (key == "agent_grace") policy.agent_grace = TRY(ReadDuration(value));
  if (key == "device_list") policy.device_list = TRY(ReadWords<DeviceListStrategy>(value));
  if (key == "driver_root") policy.driver_root = TRY(ReadHostPath(value));
  if (key == "dev_root") policy.dev_root = TRY(ReadHostPath(value));
  if (key == "kubelet_dir") policy.kubelet_dir = TRY(ReadPath(value));
  if (key == "cdi_dir") policy.cdi_dir = TRY(ReadPath(value));
  if (key == "volcano") TRY(ApplyVolcano(value, policy.volcano));
  if (key == "dra") TRY(ApplyDra(value, policy));
  if (key == "nvidia_config") policy.nvidia_config = TRY(ReadPath(value));
  return {};
}

}  // namespace

Result<> ApplyKube(const DocumentValue& section, KubePolicy& policy) {
  TRY(section.AllowOnly({"exclude", "offer", "resources", "mig_strategy", "amd_naming", "placement",
                         "monitoring", "telemetry", "labels", "agent_grace", "device_list",
                         "driver_root", "dev_root", "kubelet_dir", "cdi_dir", "nvidia_config",
                         "volcano", "dra"}));
  for (const DocumentValue& value : section.children) TRY(ApplyKey(value, policy));
  return {};
}

Result<std::string> CheckResourceName(const DocumentValue& value, std::string name) {
  const auto parts = Split(name, '/');
  const auto is_label = [](std::string_view part) {
    return IsName(part, 63, "-") && part == Lower(part);
  };
  // A quota puts "requests." before the domain, and the result still has to fit in 253 bytes.
  if (parts.size() != 2 || parts[0].size() > 244 || !IsName(parts[1], 63, "-_.") ||
      !std::ranges::all_of(Split(parts[0], '.'), is_label)) {
    return value.Reject(Quoted(name) + " is not a resource's name",
                        "write a domain in lower case, a slash, and up to 63 letters, digits, "
                        "dashes, dots and underscores, like example.com/small-gpu");
  }
  if (name.contains("kubernetes.io/") || name.starts_with("requests."))
    return value.Reject(Quoted(name) + " is reserved by Kubernetes");
  if (name == kTelemetryResource ||
      std::ranges::count(kMonitoringResources, name, &MonitoringResource::resource) > 0)
    return value.Reject(Quoted(name) + " is a monitoring resource, which uses up no GPU");
  return name;
}

Result<std::string> ReadHostPath(const DocumentValue& value) {
  std::string path = TRY(value.Text());
  if (!path.starts_with('/')) return value.Reject(Quoted(path) + " is not an absolute path");
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace gpuward::config
