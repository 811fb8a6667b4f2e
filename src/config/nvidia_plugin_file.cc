#include "config/nvidia_plugin_file.h"

#include "base/text/strings.h"
#include "config/config_file.h"
#include "config/kube_section.h"
#include "config/value_types.h"

namespace gpuward::config {
namespace {

/// A map in the file, and the keys that it may have, separated by spaces.
struct Section {
  std::string_view path;
  std::string_view keys;
};

constexpr std::string_view kSharingKeys = "renameByDefault failRequestsGreaterThanOne resources";
constexpr auto kSections = std::to_array<Section>({
    {"", "version flags resources sharing imex"},
    {"flags",
     "migStrategy failOnInitError mpsRoot nvidiaDriverRoot nvidiaDevRoot gdsEnabled mofedEnabled "
     "gdrcopyEnabled useNodeFeatureAPI deviceDiscoveryStrategy plugin gfd"},
    {"flags.plugin",
     "passDeviceSpecs deviceListStrategy deviceIDStrategy sharedDevicesAllocationPolicy "
     "cdiAnnotationPrefix nvidiaCTKPath containerDriverRoot"},
    {"flags.gfd", "oneshot noTimestamp sleepInterval outputFile machineTypeFile"},
    {"sharing", "timeSlicing mps"},
    {"sharing.timeSlicing", kSharingKeys},
    {"sharing.timeSlicing.resources", "name rename devices replicas"},
    {"sharing.mps", kSharingKeys},
    {"resources", "gpus mig"},
    {"resources.gpus", "pattern name"},
    {"resources.mig", "pattern name"},
    {"imex", "channelIDs required"},
});

bool BelongsIn(const DocumentValue& value, const Section& section) {
  // The key "resources" is a list under "sharing", but a map at the top level.
  if (value.key == "resources" && value.kind == DocumentValue::Kind::kList && section.path.empty())
    return false;
  return std::ranges::count(Split(section.keys, ' '), value.key) > 0;
}

const Section* SectionOf(const DocumentValue& value) {
  const auto* section_of_key =
      std::ranges::find_if(kSections, [&](const Section& s) { return BelongsIn(value, s); });
  return section_of_key == kSections.end() ? nullptr : section_of_key;
}

Failure RefuseMisplaced(const DocumentValue& value, const Section& section_of_key) {
  return value.Reject("this key is misplaced, and NVIDIA's plugin would ignore it",
                      section_of_key.path.empty()
                          ? "move it to the top level"
                          : fmt::format("move it under {}", section_of_key.path));
}

/// Refuses unknown and misplaced keys, which NVIDIA's plugin would ignore without a word.
Result<> CheckKeys(const DocumentValue& map, const std::string& path) {
  const auto* section = std::ranges::find(kSections, path, &Section::path);
  if (section == kSections.end()) return {};
  for (const DocumentValue& value :
       map.kind == DocumentValue::Kind::kMap ? map.children : std::span<const DocumentValue>()) {
    if (BelongsIn(value, *section)) continue;
    if (const Section* section_of_key = SectionOf(value))
      return RefuseMisplaced(value, *section_of_key);
  }
  TRY(map.AllowOnly(Split(section->keys, ' ')));
  for (const DocumentValue& value : map.children) {
    const std::string inner = path.empty() ? value.key : fmt::format("{}.{}", path, value.key);
    const bool is_list = inner.ends_with(".resources") || path == "resources";
    for (const DocumentValue& item : is_list ? value.Items() : std::span(&value, 1))
      TRY(CheckKeys(item, inner));
  }
  return {};
}

/// Finds the value at a dotted path. A null or empty value counts as missing, because the config
/// that the plugin prints when it starts has such values.
const DocumentValue* At(const DocumentValue& file, std::string_view path) {
  const DocumentValue* value = &file;
  for (const std::string_view key : Split(path, '.')) value = value ? value->Find(key) : nullptr;
  return value && (!value->text.empty() || !value->children.empty()) ? value : nullptr;
}

std::span<const DocumentValue> ItemsAt(const DocumentValue& file, std::string_view path) {
  const DocumentValue* list = At(file, path);
  return list ? list->Items() : std::span<const DocumentValue>();
}

Result<bool> IsSet(const DocumentValue& file, std::string_view path) {
  const DocumentValue* value = At(file, path);
  return value ? value->Boolean() : false;
}

Result<std::string> ReadName(const DocumentValue& value) {
  const std::string name = TRY(value.Text());
  return CheckResourceName(value, name.contains('/') ? name : "nvidia.com/" + name);
}

Result<> ReadFlags(const DocumentValue& file, KubePolicy& policy) {
  const DocumentValue* strategy = At(file, "flags.migStrategy");
  const MigStrategy mig = strategy ? TRY(ReadWord<MigStrategy>(*strategy)) : MigStrategy::kNone;
  policy.mig_strategy = policy.mig_strategy.value_or(mig);
  for (const auto& [path, root] : {std::pair("flags.nvidiaDriverRoot", &policy.driver_root),
                                   {"flags.nvidiaDevRoot", &policy.nvidia_dev_root}}) {
    const DocumentValue* value = At(file, path);
    if (value && root->empty()) *root = TRY(ReadHostPath(*value));
  }
  for (const auto& [path, variable] : {std::pair("flags.gdsEnabled", "NVIDIA_GDS"),
                                       {"flags.mofedEnabled", "NVIDIA_MOFED"},
                                       {"flags.gdrcopyEnabled", "NVIDIA_GDRCOPY"}}) {
    if (TRY(IsSet(file, path))) policy.features.emplace_back(variable);
  }
  return {};
}

Result<> ReadPluginFlags(const DocumentValue& plugin, KubePolicy& policy) {
  if (const DocumentValue* value = At(plugin, "deviceListStrategy")) {
    const std::vector<DeviceListStrategy> lists = TRY(ReadWords<DeviceListStrategy>(*value));
    if (policy.device_list.empty()) policy.device_list = lists;
  }
  if (const DocumentValue* value = At(plugin, "deviceIDStrategy"))
    policy.lists_indices = TRY(value->OneOf(NameList("uuid", "index"))) == 1;
  if (const DocumentValue* value = At(plugin, "sharedDevicesAllocationPolicy")) {
    const bool packed = TRY(value->OneOf(NameList("distributed", "packed"))) == 1;
    policy.placement =
        policy.placement.value_or(packed ? ReplicaPlacement::kPack : ReplicaPlacement::kSpread);
  }
  if (const DocumentValue* value = At(plugin, "cdiAnnotationPrefix"))
    policy.cdi_annotation_prefix = TRY(value->Text());
  return {};
}

Result<> ReadDevice(const DocumentValue& item, ResourceRule& rule) {
  const std::string text = TRY(item.Text());
  const auto parts = Split(text, ':');
  const auto position = parts.size() == 2 ? ParseUnsigned(parts[1]) : std::nullopt;
  const bool by_index = ParseUnsigned(parts[0]) && (parts.size() == 1 || position < 64U);
  const auto selectors = ParseSelectors(by_index ? fmt::format("nvidia:{}", Trim(parts[0])) : text);
  if (!selectors || selectors->size() != 1 || (parts.size() > 1 && !position) ||
      (!by_index && selectors->front().by != Selector::By::kUuid))
    return item.Reject(Quoted(text) + " is not an index (0, 0:1) or a UUID");
  const SelectorRule gpu{selectors->front(), item.Place()};
  if (position) {
    rule.instances.emplace_back(gpu, static_cast<int>(*position));
  } else {
    rule.gpus.push_back(gpu);
  }
  return {};
}

Result<> ReadDevices(const DocumentValue& devices, ResourceRule& rule) {
  constexpr int kMaxDevices = kMaxGpuIndex + 1;
  if (devices.kind == DocumentValue::Kind::kList && !devices.children.empty()) {
    if (devices.children.size() > kMaxDevices)
      return devices.Reject(fmt::format("the list has over {} devices", kMaxDevices));
    for (const DocumentValue& item : devices.children) TRY(ReadDevice(item, rule));
  } else if (const auto count = devices.Integer(1, kMaxDevices)) {
    rule.first = *count;
  } else if (Lower(devices.text) != "all") {
    return devices.Reject(
        fmt::format("expected all, a count from 1 to {}, or a list of indices or UUIDs",
                    kMaxDevices),
        "for one GPU, write a list like [0]");
  }
  return {};
}

Result<> ReadTimeSlicing(const DocumentValue& section, KubePolicy& policy) {
  const auto entries = ItemsAt(section, "resources");
  if (entries.empty() || entries.size() > kMaxResourceRules)
    return section.Reject(
        fmt::format("the section needs from 1 to {} resources", kMaxResourceRules));
  for (const DocumentValue& entry : entries) {
    ResourceRule rule{.place = entry.Place(), .from = TRY(ReadName(*TRY(entry.Member("name"))))};
    rule.replicas = static_cast<int>(TRY(TRY(entry.Member("replicas"))->Integer(2, kMaxReplicas)));
    rule.one_per_container = TRY(IsSet(section, "failRequestsGreaterThanOne"));
    if (const DocumentValue* devices = entry.Find("devices")) TRY(ReadDevices(*devices, rule));
    if (const DocumentValue* rename = At(entry, "rename")) {
      rule.name = TRY(ReadName(*rename));
    } else if (TRY(IsSet(section, "renameByDefault"))) {
      rule.name = TRY(CheckResourceName(entry, rule.from + ".shared"));
    }
    policy.resources.push_back(std::move(rule));
  }
  return {};
}

/// In NVIDIA's patterns only * is special.
std::string GlobOf(std::string_view pattern) {
  std::string glob;
  for (const char c : pattern) {
    if (c == '?' || c == '[' || c == '\\') glob += '\\';
    glob += c;
  }
  return glob;
}

Result<> ReadNameRules(const DocumentValue& file, KubePolicy& policy) {
  for (const bool matches_profile : {false, true}) {
    for (const DocumentValue& entry :
         ItemsAt(file, matches_profile ? "resources.mig" : "resources.gpus")) {
      policy.name_rules.push_back({matches_profile,
                                   GlobOf(TRY(TRY(entry.Member("pattern"))->Text())),
                                   TRY(ReadName(*TRY(entry.Member("name"))))});
    }
  }
  return {};
}

}  // namespace

Result<> ApplyNvidiaPlugin(const DocumentValue& file, KubePolicy& policy,
                           std::vector<std::string>& warnings) {
  if (const DocumentValue* manifest = file.Find("apiVersion")) {
    return manifest->Reject("this is a Kubernetes manifest, and not the file inside it",
                            "mount the ConfigMap, and name the file of one of its keys");
  }
  TRY(CheckValueTypes(file));
  TRY(CheckKeys(file, ""));
  if (const DocumentValue* version = At(file, "version")) TRY(version->OneOf(NameList("v1")));
  if (const DocumentValue* mps = At(file, "sharing.mps")) {
    return mps->Reject("gpuward does not run MPS",
                       "share by timeSlicing, or leave these GPUs to NVIDIA's plugin");
  }
  if (const DocumentValue* channels = At(file, "imex.channelIDs"))
    warnings.push_back(channels->Place() + ": pods are given no IMEX channels");
  TRY(ReadFlags(file, policy));
  if (const DocumentValue* plugin = At(file, "flags.plugin")) TRY(ReadPluginFlags(*plugin, policy));
  if (const DocumentValue* slicing = At(file, "sharing.timeSlicing"))
    TRY(ReadTimeSlicing(*slicing, policy));
  return ReadNameRules(file, policy);
}

Result<> AddNvidiaPlugin(Config& config, const ReadText& read) {
  const std::string path = config.policy.kube.nvidia_config;
  if (path.empty()) return {};
  const std::string& text = config.texts[path] = TRY(read(path));
  const DocumentValue file = TRY(ParseYaml(text, path));
  // The file is most likely being rewritten.
  if (file.kind == DocumentValue::Kind::kEmpty)
    return BadInput(path + " is empty",
                    "to use the defaults, write only \"version: v1\" in the file");
  return ApplyNvidiaPlugin(file, config.policy.kube, config.warnings);
}

}  // namespace gpuward::config
