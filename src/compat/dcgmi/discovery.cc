#include <algorithm>
#include <array>

#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<FlagSpec>({{'l', "list"}, {'a', "all"}});

constexpr std::size_t kIdWidth = 6;
constexpr std::size_t kInfoWidth = 68;

// gpuward does not look for these devices, but scripts use the first line to find the end of the
// GPU table.
constexpr std::string_view kOtherDevices = R"(0 NvSwitches found.
+-----------+
| Switch ID |
+-----------+
+-----------+
0 ConnectX found.
+----------+
| ConnectX |
+----------+
+----------+
0 CPUs found.
)";

std::string Table(std::string_view id_title, const std::vector<std::string>& sections) {
  const std::string border = Border('-', kIdWidth, kInfoWidth);
  std::string text = border + Row(id_title, kIdWidth, "Device Information", kInfoWidth) + border;
  for (const std::string& section : sections) text += section + border;
  return sections.empty() ? text + border : text;
}

bool IsActive(const Gpu& gpu) {
  return gpu.index && gpu.health != Health::kLost && !IsDetached(gpu);
}

std::string Section(const Gpu& gpu) {
  const std::string_view age = IsActive(gpu) ? "" : " (last known)";
  const auto known = [](const std::string& text) { return text.empty() ? kAbsent : text; };
  std::string id = gpu.index ? std::to_string(*gpu.index) : kAbsent;
  std::string text;
  const auto add = [&](const std::string& line) {
    text += Row(std::exchange(id, ""), kIdWidth, line, kInfoWidth);
  };
  if (!IsActive(gpu)) add(IsDetached(gpu) ? "Status: DETACHED" : "Status: LOST");
  add(fmt::format("Name: {}{}", known(gpu.identity.name), age));
  add(fmt::format("PCI Bus ID: {}{}", known(NvmlBusId(gpu.identity.pci_address)), age));
  add("Device UUID: " + gpu.identity.uuid);
  return text;
}

Result<ExitStatus> Discover(HostEngine& engine, const ParsedFlags& arguments) {
  TRY(arguments.OneOf({"list"}));
  const Node node = TRY(engine.ReadNode());
  const bool all = arguments.Has("all");
  std::vector<std::string> sections;
  for (const Gpu& gpu : node.gpus) {
    if (all || IsActive(gpu)) sections.push_back(Section(gpu));
  }
  std::string text = fmt::format("{} GPU{} found ({}).\n", sections.size(),
                                 sections.size() == 1 ? "" : "s", all ? "All" : "Active");
  if (sections.size() < node.gpus.size())
    text += "Note: Use -a flag to show all GPUs, including those that are not active.\n";
  return Print(text.append(Table("GPU ID", sections)).append(kOtherDevices) + Table("CPU ID", {}));
}

}  // namespace

Subsystem DiscoverySubsystem() { return {"discovery", "gpuward list", kFlags, Discover}; }

}  // namespace gpuward::compat::dcgmi
