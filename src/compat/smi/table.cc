#include "compat/smi/table.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/core.h>

#include "base/text/unicode.h"
#include "compat/smi/cell_text.h"
#include "compat/smi/subject_lists.h"
#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

using enum Metric;
using library::LeadingNumber;

constexpr std::string_view kRule =
    "+-----------------------------------------------------------------------------------------+\n";
constexpr std::string_view kGpuRule =
    "+-----------------------------------------+------------------------+----------------------+\n";
constexpr std::string_view kMigRule =
    "+------------------+----------------------------------+-----------+-----------------------+\n";

std::string Cell(const CellText& text, std::string_view unit = "") {
  return text ? fmt::format("{}{}", *text, unit) : "N/A";
}

/// N/A is only for a value that the GPU does not have.
const char* MissingCell(gpuward_status why) {
  if (why == GPUWARD_NOT_SUPPORTED) return "N/A";
  return why == GPUWARD_STALE || why == GPUWARD_ERROR ? "ERR!" : "?";
}

/// Works like `Cell` for the `text` of a metric, but says why that is missing.
std::string Cell(const gpuward_device& device, Metric metric, const CellText& text,
                 std::string_view unit = "") {
  return text ? Cell(text, unit) : MissingCell(ValueOf(device, metric).status);
}

std::string NumberCell(const gpuward_device& device, Metric metric, std::string_view unit = "",
                       double scale = 1) {
  return Cell(device, metric, FormatNumber(device, metric, scale), unit);
}

std::string MemoryCell(const gpuward_device& device, Metric metric) {
  return Cell(device, metric, Mebibytes(device, metric), "MiB");
}

std::string FlagCell(const gpuward_device& device, Metric flag, const char* yes, const char* no) {
  return Cell(device, flag, FormatFlag(device, flag, yes, no));
}

std::vector<std::string_view> Characters(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    const char* start = text.begin();
    TakeCharacter(text);
    characters.emplace_back(start, text.begin());
  }
  return characters;
}

std::string TruncateEnd(const std::string& text, std::size_t width) {
  const auto characters = Characters(text);
  if (characters.size() <= width) return text;
  return std::string(text.data(), characters[width - 3].begin()) + "...";
}

std::string TruncateStart(const std::string& text, std::size_t width) {
  const auto characters = Characters(text);
  if (characters.size() <= width) return text;
  return "..." + std::string(characters[characters.size() - width + 3].begin());
}

/// From driver R610 on, nvidia-smi labels the versions "KMD Version" and "CUDA UMD Version".
bool UsesKmdLabels(const DeviceListing& listing) {
  return !listing.IsFlat() && LeadingNumber(listing.Version("driver_version")) >= 610;
}

std::string Heading(const DeviceListing& listing, bool mig_line) {
  const std::string driver =
      TruncateEnd(Cell(PrintableText(listing.Version("driver_version"))), 14);
  // The nvgpu package needs a number here, even on a node without CUDA.
  const bool numeric = listing.IsFlat() || listing.Entries().empty();
  const std::string cuda =
      PrintableText(listing.Version("cuda_version")).value_or(numeric ? "0.0" : "N/A");
  return fmt::format(
      "{}       \n{}| NVIDIA-SMI {:<23}{}{:<9}|\n{}"
      "| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC "
      "|\n"
      "| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. "
      "|\n"
      "{}"
      "|=========================================+========================+======================|"
      "\n",
      FormatNow(kReportTime), kRule, driver,
      UsesKmdLabels(listing) ? fmt::format("KMD Version: {:<14}CUDA UMD Version: ", driver)
                             : fmt::format("Driver Version: {:<15}CUDA Version: ", driver),
      cuda, kGpuRule, mig_line ? fmt::format("|{:41}|{:24}|{:>21} |\n", "", "", "MIG M.") : "");
}

std::string Watts(const gpuward_device& gpu, Metric metric) {
  const double watts = ValueOf(gpu, metric).value;
  return std::isnan(watts) ? Cell(gpu, metric, {}) + " "
                           : fmt::format("{:.0f}W", std::floor(watts));
}

std::string Ecc(const gpuward_device& gpu) {
  const double enabled = ValueOf(gpu, kEccEnabled).value;
  if (enabled == 0) return "Off";
  if (enabled == 1 && ValueOf(gpu, kPartitioningEnabled).value == 1) return "On";
  return NumberCell(gpu, kEccUncorrectedVolatile);
}

std::string_view ComputeMode(const gpuward_device& gpu) {
  const std::string_view mode = gpu.compute_mode;
  if (mode == "default") return "Default";
  if (mode == "exclusive_process") return "E. Process";
  if (mode == "exclusive_thread") return "E. Thread";
  if (mode == "prohibited") return "Prohibited";
  return MissingCell(IsNvidia(gpu) ? GPUWARD_ERROR : GPUWARD_NOT_SUPPORTED);
}

std::string GpuRows(const ListingEntry& entry, bool mig_line) {
  const gpuward_device& gpu = *entry.device;
  const std::string memory = ValueOf(gpu, kMemoryTotal).status == GPUWARD_NOT_SUPPORTED
                                 ? " Not Supported"
                                 : fmt::format("{:>11} /{:>10}", MemoryCell(gpu, kMemoryUsed),
                                               MemoryCell(gpu, kMemoryTotal));
  std::string rows = fmt::format(
      "|{:>4}  {:<27}    {:<3} |{:>19} {:>3} |{:>21} |\n"
      "|{:>4}{:>6}{:>6}{:>16} /{:>6} |{:<24}|{:>8}{:>13} |\n",
      entry.index, TruncateEnd(Printable(NameOf(gpu).data()), 27),
      FlagCell(gpu, kPersistenceEnabled, "On", "Off"), Cell(BusId(gpu)),
      FlagCell(gpu, kDisplayActive, "On", "Off"), Ecc(gpu),
      NumberCell(gpu, kFanSpeed, "%", kPercent), NumberCell(gpu, kTemperature, "C"),
      Cell(gpu, kPerformanceState, PerformanceState(gpu)), Watts(gpu, kPower),
      Watts(gpu, kPowerLimit), memory, NumberCell(gpu, kUtilization, "%", kPercent),
      ComputeMode(gpu));
  if (mig_line) {
    rows += fmt::format("|{:41}|{:24}|{:>21} |\n", "", "",
                        FlagCell(gpu, kPartitioningEnabled, "Enabled", "Disabled"));
  }
  return rows.append(kGpuRule);
}

std::string InstanceRows(int gpu, int position, const gpuward_device& instance) {
  const auto count = [&](const char* key) {
    return Cell(PrintableText(gpuward_text(&instance, key)));
  };
  const auto usage = [&](Metric used, Metric total) {
    return fmt::format("{:>19} / {:>8}    ", MemoryCell(instance, used),
                       MemoryCell(instance, total));
  };
  const auto& [copy, decoders, encoders, jpeg, optical_flow] = nvml::kSharedEngineKeys;
  // The agent counts errors for the whole GPU, so an instance's count is known only if that is 0.
  const bool has_errors = ValueOf(instance, kEccUncorrectedVolatile).value > 0;
  return fmt::format(
      "|{:>3}{:>5}{:>4}{:>4}  |{}|{:>3}{:>7} |{:>3}{:>4}{:>5}{:>5}{:>5} |\n"
      "|{:18}|{}|{:11}|{:23}|\n{}",
      gpu, instance.gpu_instance, instance.compute_instance, position,
      usage(kMemoryUsed, kMemoryTotal), count(nvml::kMultiprocessorsKey),
      has_errors ? "?" : NumberCell(instance, kEccUncorrectedVolatile), count(copy),
      count(encoders), count(decoders), count(optical_flow), count(jpeg), "",
      usage(kBar1Used, kBar1Total), "", "", kMigRule);
}

std::string Instances(const NodeContext& node, std::span<const ListingEntry> shown) {
  std::string rows;
  for (const ListingEntry& entry : shown) {
    for (const Subject& instance : lists::Instances({node, entry}).items)
      rows += InstanceRows(entry.index, instance.index, *instance.device);
  }
  if (rows.empty()) return rows;
  return fmt::format(
      "\n{}|{:<89}|\n{}"
      "| GPU  GI  CI  MIG |              Shared Memory-Usage |        Vol|        Shared         "
      "|\n"
      "|      ID  ID  Dev |                Shared BAR1-Usage | SM     Unc| CE ENC  DEC  OFA  JPG "
      "|\n"
      "|                  |                                  |        ECC|                       "
      "|\n"
      "|==================+==================================+===========+=======================|"
      "\n{}",
      kRule, " MIG devices:", kMigRule, rows);
}

std::string ProcessRow(const ListingEntry& entry, const gpuward_process& process) {
  const gpuward_device& on = *process.device;
  const std::string instance =
      &on != entry.device && IsNvidia(on)
          ? fmt::format("{:>5}{:>5} ", on.gpu_instance, on.compute_instance)
          : "   N/A  N/A";
  return fmt::format("|{:>5}{}{:>16}{:>7}   {:<32}{:>14} |\n", entry.index, instance, process.pid,
                     TypeOf(process), TruncateStart(CommandOf(process), 32),
                     Cell(Mebibytes(process.memory_used_bytes), "MiB"));
}

std::string NoteRow(std::string_view text) { return fmt::format("|  {:<87}|\n", text); }

std::string Processes(const NodeContext& node, std::span<const ListingEntry> shown) {
  std::string rows;
  for (const ListingEntry& entry : shown) {
    for (const Subject& item : lists::Processes({node, entry}).items)
      rows += ProcessRow(entry, *item.process);
    const gpuward_status status = ProcessListStatus(*entry.device);
    if (status == GPUWARD_NOT_PERMITTED) {
      rows += NoteRow(fmt::format(
          "Processes are not shown here for GPU {}: Insufficient Permissions", entry.index));
    } else if (status != GPUWARD_OK) {
      rows += NoteRow(fmt::format("The processes of GPU {} are not known", entry.index));
    }
  }
  return fmt::format(
      "\n{0}|{1:<89}|\n"
      "|  GPU   GI   CI              PID   Type   Process name                        GPU Memory "
      "|\n"
      "|        ID   ID                                                               Usage      "
      "|\n"
      "|{2:=<89}|\n{3}{0}",
      kRule, " Processes:", "", rows.empty() ? NoteRow("No running processes found") : rows);
}

}  // namespace

std::string Table(const DeviceListing& listing, std::span<const ListingEntry> shown) {
  // The nvgpu package expects three lines for each GPU before CUDA 11, and four lines from then on.
  const bool mig_line = !listing.IsFlat() || LeadingNumber(listing.Version("cuda_version")) >= 11;
  std::string table = Heading(listing, mig_line);
  for (const ListingEntry& entry : shown) table += GpuRows(entry, mig_line);
  if (shown.empty()) table += kGpuRule;
  const NodeContext node(listing);
  return table + Instances(node, shown) + Processes(node, shown);
}

std::string InforomWarnings(std::span<const ListingEntry> shown) {
  std::string warnings;
  for (const ListingEntry& entry : shown) {
    if (ValueOf(*entry.device, kInforomCorrupt).value != 1) continue;
    const auto pci = PciOf(*entry.device);
    warnings += fmt::format("WARNING: infoROM is corrupted at gpu {}\n",
                            pci ? pci->bus_id_legacy.data() : "N/A");
  }
  return warnings;
}

std::string GpuList(const DeviceListing& listing, std::span<const ListingEntry> shown) {
  const NodeContext node(listing);
  std::string list;
  for (const auto& [gpu, index] : shown) {
    list += fmt::format("GPU {}: {} (UUID: {})\n", index, Printable(NameOf(*gpu).data()),
                        Printable(gpu->uuid));
    for (const Subject& instance : lists::Instances({node, {gpu, index}}).items) {
      list +=
          fmt::format("  MIG {:<12}Device {:>2}: (UUID: {})\n", Printable(instance.device->profile),
                      instance.index, Printable(instance.device->uuid));
    }
  }
  return list;
}

std::string Versions(const DeviceListing& listing) {
  const std::string driver = Cell(PrintableText(listing.Version("driver_version")));
  const std::string cuda = Cell(PrintableText(listing.Version("cuda_version")));
  const std::string first =
      fmt::format("NVIDIA-SMI version  : {}\nNVML version        : {}\n", driver,
                  driver.substr(0, driver.find('.', driver.find('.') + 1)));
  if (!UsesKmdLabels(listing))
    return fmt::format("{}DRIVER version      : {}\nCUDA Version        : {}\n", first, driver,
                       cuda);
  return fmt::format(
      "{}DRIVER version      : Deprecated, see \"KMD version\" instead\n"
      "CUDA version        : Deprecated, see \"CUDA UMD version\" instead\n"
      "KMD version         : {}\nCUDA UMD version    : {}\n",
      first, driver, cuda);
}

}  // namespace gpuward::compat::smi
