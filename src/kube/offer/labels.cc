#include "kube/offer/labels.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text/strings.h"

namespace gpuward::kube {
namespace {

constexpr std::size_t kLongestValue = 63;  // And the longest name after its slash.
constexpr double kMebibyte = 1 << 20;

using Group = std::vector<const Allotment*>;
using Tally = std::map<std::string, int>;

/// Its words with `gap` between, less all that a label cannot hold.
std::string Clean(std::string_view text, char gap = '-') {
  std::string clean;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.') clean += static_cast<char>(c);
    if (c == ' ' && !clean.ends_with(gap)) clean += gap;
  }
  clean.erase(0, clean.find_first_not_of("-_."));
  clean.resize(std::min(clean.size(), kLongestValue));
  clean.resize(clean.find_last_not_of("-_.") + 1);
  return clean;
}

std::optional<double> MemoryOf(const Unit& unit) {
  const Reading& total =
      (unit.partition ? unit.partition->readings : unit.gpu->sample.readings)[Metric::kMemoryTotal];
  return total ? std::optional(*total) : std::nullopt;
}

std::string_view DeviceIdOf(const Gpu& gpu) {
  return std::string_view(gpu.identity.pci_id).substr(gpu.identity.pci_id.find(':') + 1);
}

/// "Instinct MI300X" of "Aqua Vanjaram [Instinct MI300X]".
std::string_view ProductOf(const Gpu& gpu) {
  const std::string_view name = gpu.identity.name;
  return name.substr(name.find('[') + 1);
}

std::string_view FamilyOf(double capability) {
  constexpr auto kFirstOf =
      std::to_array<std::pair<double, std::string_view>>({{13, "rubin"},
                                                          {10, "blackwell"},
                                                          {9, "hopper"},
                                                          {8.9, "ada-lovelace"},
                                                          {8, "ampere"},
                                                          {7.5, "turing"},
                                                          {7, "volta"},
                                                          {6, "pascal"},
                                                          {5, "maxwell"},
                                                          {3, "kepler"}});
  const auto* family =
      std::ranges::find_if(kFirstOf, [&](const auto& first) { return capability >= first.first; });
  return family == kFirstOf.end() ? "" : family->second;
}

/// Its family and its product, as Intel's rules for Node Feature Discovery have them.
std::pair<std::string_view, std::string_view> IntelNamesOf(const Gpu& gpu) {
  const std::string_view id = DeviceIdOf(gpu);
  if (id == "56c0") return {"Flex_Series", "Flex_170"};
  if (id == "56c1") return {"Flex_Series", "Flex_140"};
  if (id == "0bda") return {"Max_Series", "Max_1100"};
  if (id == "0bd5") return {"Max_Series", "Max_1550"};
  if (id.starts_with("0bd")) return {"Max_Series", ProductOf(gpu)};
  const bool alchemist = id.starts_with("569") || id.starts_with("56a") || id.starts_with("56b");
  return {alchemist ? "A_Series" : "", ProductOf(gpu)};
}

/// One for each GPU, as a whole.
std::vector<Unit> GpusOf(const Group& group) {
  std::vector<Unit> gpus;
  for (const Allotment* allotment : group) {
    if (gpus.empty() || gpus.back().gpu != allotment->unit.gpu)
      gpus.push_back({allotment->unit.gpu});
  }
  return gpus;
}

std::vector<Unit> UnitsIn(const Group& group) {
  std::vector<Unit> units;
  for (const Allotment* allotment : group) units.push_back(allotment->unit);
  return units;
}

/// The first of the model that there are most of.
Unit Commonest(const std::vector<Unit>& units) {
  const auto model = [](const Unit& unit) { return std::string_view(unit.gpu->identity.name); };
  return *std::ranges::max_element(
      units, {}, [&](const Unit& unit) { return std::ranges::count(units, model(unit), model); });
}

/// The least, so that a pod which selects by it gets no less. None unless all are known.
std::optional<double> LeastMemory(const std::vector<Unit>& units) {
  return MemoryOf(*std::ranges::min_element(units, {}, MemoryOf));
}

class Labeller {
 public:
  Labeller(const Node& node, const Kits& kits, const config::KubePolicy& policy)
      : node_(node), kits_(kits), policy_(policy) {}

  void AddNvidia(const Group& all) {
    std::map<std::string, Group> by_profile;
    for (const Allotment* allotment : all) {
      std::string profile = allotment->unit.partition ? allotment->unit.partition->profile : "";
      std::ranges::replace(profile, '+', '.');
      by_profile[profile].push_back(allotment);
    }
    if (MigStrategyOf(policy_) == config::MigStrategy::kSingle) {
      AddNvidiaResource("nvidia.com/gpu.", UnitsIn(all), all);
    } else {
      AddNvidiaResource("nvidia.com/gpu.", GpusOf(all), by_profile[""]);
      for (const auto& [profile, group] : by_profile) {
        if (!profile.empty())
          AddNvidiaResource(fmt::format("nvidia.com/mig-{}.", Clean(profile)), UnitsIn(group),
                            group);
      }
    }

    const Gpu& gpu = *Commonest(GpusOf(all)).gpu;
    const std::string_view capability = AttributeOf(gpu, "compute_capability");
    Set("nvidia.com/gpu.present", true);
    Set("nvidia.com/gpu.family", FamilyOf(ParseNumber(capability).value_or(0)));
    SetParts("nvidia.com/gpu.compute.", capability, {"major", "minor"});
    Set("nvidia.com/mig.strategy", Word(MigStrategyOf(policy_)));
    Set("nvidia.com/mig.capable", std::ranges::any_of(all, [](const Allotment* a) {
          return a->unit.gpu->sample.readings[Metric::kPartitioningEnabled].has_value();
        }));
    const std::string_view driver = DriverVersionOf(node_, Vendor::kNvidia);
    Set("nvidia.com/cuda.driver-version.full", driver);
    SetParts("nvidia.com/cuda.driver-version.", driver, {"major", "minor", "revision"});
    SetParts("nvidia.com/cuda.driver.", driver, {"major", "minor", "rev"});
    const std::string_view cuda = AttributeOf(gpu, "cuda_version");
    Set("nvidia.com/cuda.runtime-version.full", cuda);
    SetParts("nvidia.com/cuda.runtime-version.", cuda, {"major", "minor"});
    SetParts("nvidia.com/cuda.runtime.", cuda, {"major", "minor"});
  }

  void AddAmd(const Group& all) {
    std::map<std::string_view, Tally> kinds;
    std::set<std::string_view> modes;
    for (const Unit& unit : UnitsIn(all)) {
      const std::string_view product = AttributeOf(*unit.gpu, "product_name");
      ++kinds["device-id"][Clean(DeviceIdOf(*unit.gpu))];
      ++kinds["product-name"][Clean(product.empty() ? ProductOf(*unit.gpu) : product, '_')];
      if (const auto memory = MemoryOf(unit))
        ++kinds["vram"][fmt::format("{:.0f}G", *memory / kMebibyte / 1024)];
      modes.insert(AttributeOf(*unit.gpu, "partition_mode"));
    }
    for (const auto& [kind, tally] : kinds) {
      const std::string name = fmt::format("amd.com/gpu.{}", kind);
      for (const auto& [value, count] : tally) {
        Set(fmt::format("beta.{}.{}", name, value), count);
        if (tally.size() > 1) {
          Set(fmt::format("{}.{}", name, value), count);
        } else {
          Set(name, value);
          Set("beta." + name, value);
        }
      }
    }
    modes.erase("");
    if (modes.size() == 1) Set("amd.com/gpu.compute-memory-partition", *modes.begin());
    Set("amd.com/gpu.driver-version", DriverVersionOf(node_, Vendor::kAmd));
    Set("amd.com/gpu.count", all.size());
    SetSharing("amd.com/gpu.", all);
  }

  void AddIntel(const Group& all) {
    const std::vector<Unit> gpus = GpusOf(all);
    Tally models;
    for (const Unit& unit : gpus) {
      const auto kit = kits_.find(unit.Uuid());
      if (kit != kits_.end() && !kit->second.pci_class.empty())
        ++models[fmt::format("gpu.intel.com/device-id.{}-{}", kit->second.pci_class,
                             DeviceIdOf(*unit.gpu))];
    }
    for (const auto& [model, count] : models) {
      Set(model + ".present", true);
      Set(model + ".count", count);
    }
    const auto [family, product] = IntelNamesOf(*Commonest(gpus).gpu);
    Set("intel.feature.node.kubernetes.io/gpu", true);
    Set("gpu.intel.com/device.count", gpus.size());
    Set("gpu.intel.com/family", family);
    Set("gpu.intel.com/product", Clean(product, '_'));
    SetMemory("gpu.intel.com/memory", gpus);
    Set("gpu.intel.com/driver-version", DriverVersionOf(node_, Vendor::kIntel));
    SetSharing("gpu.intel.com/", all);
  }

  /// One that has no value, or whose name Kubernetes would refuse, is left out.
  template <typename Value>
  void Set(const std::string& name, const Value& value) {
    const std::string_view own = std::string_view(name).substr(name.find('/') + 1);
    std::string text = Clean(fmt::format("{}", value));
    if (!text.empty() && Clean(own) == own) labels_[name] = std::move(text);
  }

  Labels Finish() && { return std::move(labels_); }

 private:
  /// `units` are counted and described, and `group` tells how they are shared.
  void AddNvidiaResource(const std::string& prefix, const std::vector<Unit>& units,
                         const Group& group) {
    const Unit unit = Commonest(units);
    const bool shared = std::ranges::any_of(
        group, [](const Allotment* a) { return a->replicas > 1 && !a->renamed; });
    Set(prefix + "product", fmt::format("{}{}{}", unit.gpu->identity.name,
                                        unit.partition ? " MIG " + unit.partition->profile : "",
                                        shared ? " SHARED" : ""));
    Set(prefix + "count", units.size());
    SetMemory(prefix + "memory", units);
    SetSharing(prefix, group);
    if (!unit.partition) return;
    const std::string_view profile = unit.partition->profile;  // "3g.40gb" or "1c.3g.40gb"
    const std::size_t slices = profile.find("g.");
    if (slices == 0 || slices == std::string_view::npos) return;
    Set(prefix + "slices.gi", profile.substr(slices - 1, 1));
    Set(prefix + "slices.ci", profile.substr(0, 1));
  }

  void SetSharing(const std::string& prefix, const Group& group) {
    int replicas = 1;
    for (const Allotment* allotment : group) replicas = std::max(replicas, allotment->replicas);
    Set(prefix + "replicas", replicas);
    Set(prefix + "sharing-strategy", std::string_view(replicas > 1 ? "time-slicing" : "none"));
  }

  void SetMemory(const std::string& name, const std::vector<Unit>& units) {
    if (const auto bytes = LeastMemory(units))
      Set(name, static_cast<std::int64_t>(*bytes / kMebibyte));
  }

  void SetParts(const std::string& prefix, std::string_view version,
                const std::vector<std::string>& names) {
    const auto parts = Split(version, '.');
    for (std::size_t i = 0; i < std::min(parts.size(), names.size()); ++i)
      Set(prefix + names[i], parts[i]);
  }

  const Node& node_;
  const Kits& kits_;
  const config::KubePolicy& policy_;
  Labels labels_;
};

}  // namespace

Labels LabelsOf(const Node& node, std::span<const Allotment> allotments, const Kits& kits,
                const config::KubePolicy& policy) {
  std::map<Vendor, Group> by_vendor;
  for (const Allotment& allotment : allotments) {
    if (allotment.IsMade()) by_vendor[allotment.unit.gpu->vendor].push_back(&allotment);
  }
  Labeller labeller(node, kits, policy);
  for (const auto& [vendor, group] : by_vendor) {
    if (vendor == Vendor::kNvidia) labeller.AddNvidia(group);
    if (vendor == Vendor::kAmd) labeller.AddAmd(group);
    if (vendor == Vendor::kIntel) labeller.AddIntel(group);
    if (!node.simulation.empty()) labeller.Set("gpuward.io/simulated", true);
  }
  return std::move(labeller).Finish();
}

}  // namespace gpuward::kube
