#include "config/volcano_files.h"

#include <algorithm>

#include "base/text/strings.h"
#include "config/kube_section.h"
#include "config/value_types.h"

namespace gpuward::config {
namespace {

/// Converts the keys to lower case, because the plugin's JSON parser ignores their case.
Result<DocumentValue> WithLowerKeys(DocumentValue map,
                                    std::initializer_list<std::string_view> keys) {
  for (DocumentValue& value : map.children) {
    value.key = Lower(value.key);
    if (map.kind == DocumentValue::Kind::kMap && map.Find(value.key) != &value)
      return value.Reject("this key is given twice");
  }
  TRY(map.AllowOnly(keys));
  return map;
}

/// As in the plugin, a value of 0 leaves `amount` unchanged.
template <typename Number>
Result<> ReadAmount(const DocumentValue& value, Number max, Number& amount) {
  if (value.kind == DocumentValue::Kind::kEmpty) return {};
  const auto number = ParseNumber(TRY(value.Text()));
  if (std::integral<Number>) TRY(value.Integer(0, static_cast<std::int64_t>(max)));
  if (!(number >= 0 && number <= max))
    return value.Reject(fmt::format("{} is not a number from 0 to {}", Quoted(value.text), max));
  if (*number > 0) amount = static_cast<Number>(*number);
  return {};
}

constexpr double kMaxScaling = 100;
constexpr int kMaxMemoryFactor = 1 << 20;

Result<> ReadFilter(const DocumentValue& written, std::vector<SelectorRule>& exclude) {
  const DocumentValue filter = TRY(WithLowerKeys(written, {"uuid", "index"}));
  for (const DocumentValue& list : filter.children) {
    for (const DocumentValue& item : list.Items()) {
      const bool by_index = list.key == "index";
      const auto selectors =
          ParseSelectors(by_index ? fmt::format("nvidia:{}", TRY(item.Integer(0, kMaxGpuIndex)))
                                  : TRY(item.Text()));
      if (!selectors || (!by_index && std::ranges::count(*selectors, Selector::By::kUuid,
                                                         &Selector::by) != std::ssize(*selectors)))
        return item.Reject(Quoted(item.text) + " is not a GPU's UUID");
      for (const Selector& selector : *selectors) exclude.push_back({selector, item.Place()});
    }
  }
  return {};
}

Result<> ApplyEntry(const DocumentValue& entry, bool for_this_node, KubePolicy& policy) {
  VolcanoPolicy& volcano = policy.volcano;
  for (const DocumentValue& value : entry.children) {
    if (value.key == "devicesplitcount") TRY(ReadAmount(value, kMaxReplicas, volcano.split_count));
    if (value.key == "devicememoryscaling")
      TRY(ReadAmount(value, kMaxScaling, volcano.memory_scaling));
    if (value.key == "devicecorescaling") TRY(ReadAmount(value, kMaxScaling, volcano.core_scaling));
    if (value.key == "filterdevices") TRY(ReadFilter(value, policy.exclude));
    if (value.key == "operatingmode" && !value.text.empty() &&
        TRY(value.OneOf(NameList("hami-core", "mig"))) == 1 && for_this_node) {
      return value.Reject("gpuward does not support the mode \"mig\"",
                          "use hami-core, or make the instances with `gpuward mig`");
    }
  }
  return {};
}

}  // namespace

Result<> ApplyVolcanoDevices(const DocumentValue& file, VolcanoPolicy& policy) {
  TRY(CheckValueTypes(file));
  const DocumentValue& nvidia = *TRY(file.Member("nvidia"));
  if (nvidia.kind == DocumentValue::Kind::kText || nvidia.kind == DocumentValue::Kind::kList)
    return nvidia.Reject("expected \"key: value\" settings, with a space after each colon");
  for (const DocumentValue& value : nvidia.children) {
    const std::string& key = value.key;
    for (const auto& [name, member] : {std::pair("resourceCountName", &policy.count_name),
                                       {"resourceMemoryName", &policy.memory_name},
                                       {"resourceCoreName", &policy.cores_name}}) {
      if (key == name && !value.text.empty()) *member = TRY(CheckResourceName(value, value.text));
    }
    if (key == "deviceSplitCount") TRY(ReadAmount(value, kMaxReplicas, policy.split_count));
    if (key == "deviceMemoryScaling") TRY(ReadAmount(value, kMaxScaling, policy.memory_scaling));
    if (key == "deviceCoreScaling") TRY(ReadAmount(value, kMaxScaling, policy.core_scaling));
    if (key == "gpuMemoryFactor") TRY(ReadAmount(value, kMaxMemoryFactor, policy.memory_factor));
    if (key == "disableCoreLimit") policy.limits_cores = !TRY(value.Boolean());
  }
  return {};
}

Result<> ApplyVolcanoNodes(const DocumentValue& file, const std::string& node_name,
                           KubePolicy& policy) {
  TRY(CheckValueTypes(file));
  const DocumentValue top = TRY(WithLowerKeys(file, {"nodeconfig"}));
  for (const DocumentValue& written : TRY(top.Member("nodeconfig"))->Items()) {
    const DocumentValue entry = TRY(
        WithLowerKeys(written, {"name", "operatingmode", "devicesplitcount", "devicememoryscaling",
                                "devicecorescaling", "migstrategy", "filterdevices"}));
    const bool for_this_node = Lower(TRY(TRY(entry.Member("name"))->Text())) == Lower(node_name);
    KubePolicy discarded;
    TRY(ApplyEntry(entry, for_this_node, for_this_node ? policy : discarded));
  }
  return {};
}

}  // namespace gpuward::config
