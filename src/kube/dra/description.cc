#include "kube/dra/description.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward::kube::dra {
namespace {

constexpr std::size_t kMaxValueLength = 64;
constexpr std::string_view kDigits = "0123456789";

void WriteAttributes(JsonWriter& json, const Node& node, const DeviceRef& device,
                     const DeviceFiles& files) {
  const Gpu& gpu = *device.gpu;
  const auto add = [&](std::string_view name, std::string_view value,
                       std::string_view type = "string") {
    if (!value.empty())
      json.Key(name).Object([&] { json.Field(type, TruncateToBytes(value, kMaxValueLength)); });
  };
  const auto add_number = [&](std::string_view name, std::optional<int> value) {
    if (value) json.Key(name).Object([&] { json.Field("int", *value); });
  };
  add("type", device.partition ? "partition" : "gpu");
  add("vendor", EnumName(gpu.vendor));
  add("model", gpu.identity.name);
  add("uuid", device.Uuid());
  add("parentUUID", device.partition ? gpu.identity.uuid : "");
  add("profile", device.partition ? device.partition->profile : "");
  add("driverVersion", SemanticVersion(DriverVersionOf(node, gpu.vendor)), "version");
  add("cudaComputeCapability", SemanticVersion(AttributeOf(gpu, "compute_capability")), "version");
  add("resource.kubernetes.io/pciBusID", gpu.identity.pci_address);
  add("resource.kubernetes.io/pcieRoot", files.pcie_root);
  add_number("numaNode", gpu.sample.topology.numa_node);
}

// A claim that asks for no amount gets all the memory. A cluster without the consumable capacity
// feature drops both the request policy and the permission to share.
void WriteMemory(JsonWriter& json, double bytes) {
  const std::string all = fmt::format("{:.0f}Mi", std::floor(bytes / (1 << 20)));
  json.Field("allowMultipleAllocations", true);
  json.Key("capacity")
      .Verbatim(fmt::format(
          R"({{"memory":{{"value":"{0}","requestPolicy":{{"default":"{0}","validRange":{{"min":"1Mi","step":"1Mi"}}}}}}}})",
          all));
}

}  // namespace

std::string Describe(const Node& node, const DeviceRef& device, const DeviceFiles& files) {
  const Reading& memory = device.CurrentReadings()[Metric::kMemoryTotal];
  JsonWriter json;
  json.Object([&] {
    json.Field("name", DraNameOf(device));
    json.Key("attributes").Object([&] { WriteAttributes(json, node, device, files); });
    if (memory.value_or(0) >= 2 << 20) WriteMemory(json, *memory);
  });
  return std::move(json).Finish();
}

std::string SemanticVersion(std::string_view version) {
  std::array<std::uint64_t, 3> numbers{};
  const auto parts = Split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  if (!ParseUnsigned(parts.front())) return {};
  for (std::size_t i = 0; i < std::min(parts.size(), numbers.size()); ++i)
    numbers[i] = ParseUnsigned(parts[i]).value_or(0);
  return fmt::format("{}.{}.{}", numbers[0], numbers[1], numbers[2]);
}

std::optional<double> ReadQuantity(std::string_view text) {
  const std::size_t end = text.find_last_of(kDigits) + 1;
  const std::string_view suffix = text.substr(end);
  const std::optional<double> number = ParseNumber(text.substr(0, end));
  constexpr double kMaxQuantity = 0x1p63;  // Kubernetes caps a quantity there.
  if (!number || *number < 0 || *number > kMaxQuantity) return std::nullopt;
  if (suffix.empty()) return number;
  const bool binary = suffix.substr(1) == "i";
  const std::size_t power = std::string_view(binary ? "KMGTPE" : "kMGTPE").find(suffix.front());
  if (power == std::string_view::npos || (!binary && suffix.size() > 1)) return std::nullopt;
  return *number * std::pow(binary ? 1024 : 1000, power + 1);
}

}  // namespace gpuward::kube::dra
