#include <algorithm>
#include <array>

#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree_table.h"
#include "model/catalogue/dcgm_topology.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<FlagSpec>(
    {{'s', "link-status"}, {'e', "errors"}, {'g', "gpuid", "GPU"}, {'j', "json"}});

/// DCGM prints this many states for every GPU.
constexpr int kPortsShown = 36;

struct ErrorRow {
  const char* title;
  PortCounter counter;
};

constexpr auto kErrorsOfEachLink = std::to_array<ErrorRow>({
    {"CRC FLIT Error", PortCounter::kCrcFlitErrors},
    {"CRC Data Error", PortCounter::kCrcDataErrors},
    {"Replay Error", PortCounter::kReplayErrors},
    {"Recovery Error", PortCounter::kRecoveryErrors},
});

/// For NVLink 5, DCGM shows only the sums over all links.
constexpr auto kErrorSums = std::to_array<ErrorRow>({
    {"Malformed Packet Error", PortCounter::kMalformedPackets},
    {"Buffer Overrun Error", PortCounter::kBufferOverruns},
    {"Rx Error", PortCounter::kReceiveErrors},
    {"Rx Remote Error", PortCounter::kRemoteErrors},
    {"Rx General Error", PortCounter::kGeneralErrors},
    {"Rx Symbol Error", PortCounter::kSymbolErrors},
    {"Link Integrity Error", PortCounter::kIntegrityErrors},
});

/// `has_mig` is for the whole node. MIG mode also takes down the other GPUs' links to that GPU.
std::string_view StateOf(const Gpu& gpu, int port, bool has_mig) {
  std::optional<bool> up = IsPortUp(gpu, port);
  // The other vendors' drivers give only the numbers of links.
  const Readings& readings = gpu.sample.readings;
  if (const Reading& active = readings[Metric::kActiveLinks];
      !TraitsOf(gpu.vendor).uses_nvml && active &&
      port < readings[Metric::kLinkPorts].value_or(*active))
    up = port < *active;
  if (!up) return "_";
  if (*up) return "U";
  return has_mig ? "X" : "D";
}

std::string LinkStatus(const Node& node) {
  const bool has_mig = std::ranges::any_of(node.gpus, [](const Gpu& gpu) {
    return TraitsOf(gpu.vendor).uses_nvml &&
           gpu.sample.readings.IsSet(Metric::kPartitioningEnabled);
  });
  std::string gpus;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.index) continue;
    WarnIfLinksAreUnknown(gpu);
    gpus += fmt::format("    gpuId {}:\n       ", *gpu.index);
    for (int port = 0; port < kPortsShown; ++port)
      gpus.append(" ").append(StateOf(gpu, port, has_mig));
    gpus += '\n';
  }
  return fmt::format(
      "+----------------------+\n|  NvLink Link Status  |\n+----------------------+\nGPUs:\n{}"
      "NvSwitches:\n    No NvSwitches found.\n\nKey: Up=U, Down=D, Disabled=X, Not Supported=_\n",
      gpus.empty() ? "    No GPUs found.\n" : gpus);
}

std::vector<TreeRow> ErrorRows(const Gpu& gpu) {
  std::vector<TreeRow> rows;
  for (int port = 0; port < kPortsShown; ++port) {
    TreeRow& link = rows.emplace_back(fmt::format("Link {}", port));
    for (const auto& [title, counter] : kErrorsOfEachLink) {
      if (const auto count = PortCountOf(gpu, counter, port))
        link.children.push_back({title, fmt::format("{:.0f}", *count)});
    }
  }
  TreeRow& sums = rows.emplace_back("Error Detail");
  for (const auto& [title, counter] : kErrorSums) {
    if (const auto count = PortCountSum(gpu, counter))
      sums.children.push_back({title, fmt::format("{:.0f}", *count)});
  }
  if (const Reading& ratio = gpu.sample.readings[Metric::kLinkBitErrorRatio])
    sums.children.push_back({"Effective BER", fmt::format("{:g}", *ratio)});
  std::erase_if(rows, [](const TreeRow& row) { return row.children.empty(); });
  return rows;
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  if (TRY(arguments.OneOf({"link-status", "errors"})) == "link-status")
    return Print(LinkStatus(TRY(engine.ReadNode())));
  TRY(arguments.OneOf({"gpuid"}));
  const int id = TRY(arguments.Integer("gpuid", 0, 0));
  const Node node = TRY(engine.ReadNode());
  const Gpu* gpu = GpuWithId(node, id);
  if (!engine.IsDisabled() && (gpu == nullptr || !IsUp(*gpu))) {
    TRY(Print(fmt::format("GPU ID {} is not valid, return: {}\n", id,
                          gpu ? "GPU is lost" : "Bad parameter passed to function")));
    return static_cast<ExitStatus>(gpu ? DcgmStatus::kGpuIsLost : DcgmStatus::kBadParameter);
  }
  TreeTable tree{27, 46, {"NVLINK Error Counts", fmt::format("GPU {}", id)}};
  if (gpu) {
    tree.body = ErrorRows(*gpu);
    const Reading& links = gpu->sample.readings[Metric::kActiveLinks];
    if (tree.body.empty() && !IsAbsent(links, Missing::kNotSupported))
      Warn(fmt::format("the errors of the links of {} are unknown", DisplayName(*gpu)));
  }
  return Print(tree.Render(arguments.Has("json")));
}

}  // namespace

Subsystem NvlinkSubsystem() { return {"nvlink", "gpuward topology", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
