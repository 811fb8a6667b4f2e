// Implements `nvidia-smi mig -lgi`, which lists the GPU instances.

#include <map>
#include <tuple>

#include "compat/smi/cell_text.h"
#include "compat/smi/commands/commands.h"
#include "compat/smi/commands/flags.h"
#include "library/list_parsing.h"
#include "model/nvidia_details.h"

namespace gpuward::compat::smi {
namespace {

constexpr const char* kHelp = R"(nvidia-smi mig -lgi [OPTION]...

Lists the GPU instances. `gpuward mig` creates and deletes them.

    -lgi, --list-gpu-instances
    -i,   --id=IDS                Select GPUs by index, UUID, PCI address or serial number.
    -gi,  --gpu-instance-id=IDS   Select GPU instances.
)";

constexpr auto kFlags = std::to_array<FlagSpec>({
    {"-lgi,--list-gpu-instances"},
    {"-gi,--gpu-instance-id", FlagSpec::kValue},
    {"-cgi,--create-gpu-instance,-cci,--create-compute-instance,-C,--default-compute-instance",
     FlagSpec::kRefused, "gpuward mig create"},
    {"-dgi,--destroy-gpu-instance,-dci,--destroy-compute-instance", FlagSpec::kRefused,
     "gpuward mig delete"},
    {"-lgip,--list-gpu-instance-profiles,-lgipp,--list-gpu-instance-possible-placements,-lcip,"
     "--list-compute-instance-profiles,-lcipp,--list-compute-instance-possible-placements",
     FlagSpec::kRefused, "gpuward mig profiles"},
    {"-lci,--list-compute-instances,-ci,--compute-instance-id", FlagSpec::kRefused, "gpuward list"},
});

constexpr std::string_view kRule = "+---------------------------------------------------------+\n";
constexpr std::string_view kHeader =
    "| GPU instances:                                          |\n"
    "| GPU   Name               Profile  Instance   Placement  |\n"
    "|                            ID       ID       Start:Size |\n"
    "|=========================================================|\n";

/// Returns nothing if the agent could not read the GPU instance's profile ID and placement.
CellText RowOf(int index, const gpuward_device& instance) {
  const CellText id = PrintableText(gpuward_text(&instance, kProfileIdKey));
  const CellText start = PrintableText(gpuward_text(&instance, kPlacementStartKey));
  const CellText size = PrintableText(gpuward_text(&instance, kPlacementSizeKey));
  if (!id || !start || !size) return std::nullopt;
  return fmt::format("|{:>4}  MIG {:<17}{:>3}{:>9}{:>11}:{:<6}|\n{}", index,
                     PrintableText(GpuInstanceProfileOf(instance)).value_or(""), *id,
                     instance.gpu_instance, *start, *size, kRule);
}

Output ListGpuInstances(std::span<const ListingEntry> shown, const std::vector<std::string>& ids) {
  // The real tool lists each GPU's instances from the smallest to the largest.
  std::map<std::tuple<int, int, int>, CellText> rows;
  bool has_mig = false;
  for (const auto& [gpu, index] : shown) {
    if (!IsNvidia(*gpu)) continue;
    has_mig = has_mig || ValueOf(*gpu, Metric::kPartitioningEnabled).value == 1;
    for (const gpuward_device* instance : PartitionsOf(gpu)) {
      const int id = instance->gpu_instance;
      const bool is_selected = ids.empty() || std::ranges::count(ids, std::to_string(id)) > 0;
      if (instance->reachable == 0 || !is_selected) continue;
      const int slices = library::LeadingNumber(GpuInstanceProfileOf(*instance));
      rows[{index, slices, id}] = RowOf(index, *instance);
    }
  }
  if (rows.empty()) {
    return {has_mig ? "No GPU instances found: Not Found\n" : "No MIG-enabled devices found.\n",
            SmiStatus::kNotFound};
  }
  std::string text = fmt::format("{}{}", kRule, kHeader);
  for (const auto& [order, row] : rows) {
    if (!row) {
      return {"Failed to display GPU instances: Insufficient Permissions\n",
              SmiStatus::kNoPermission,
              Error{.message = "the agent may not read the GPU instances' profiles and placements",
                    .hint = "run the agent as root, or list the instances with `nvidia-smi -L`"}};
    }
    text += *row;
  }
  return {text};
}

}  // namespace

Result<Request> ParseMig(std::span<char* const> arguments) {
  const Flags flags = TRY(Flags::Parse("mig", kFlags, arguments));
  if (arguments.empty() || flags.Has("-h")) return Request{.help = kHelp};
  if (!flags.Has("-lgi")) return BadInput("mig needs -lgi, which lists the GPU instances");
  auto format = [ids = flags.List("-gi")](const DeviceListing&,
                                          std::span<const ListingEntry> shown) {
    return ListGpuInstances(shown, ids);
  };
  return Request{.format = std::move(format), .ids = flags.List("-i")};
}

}  // namespace gpuward::compat::smi
