#include "compat/smi/cell_text.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <ctime>

#include <fmt/core.h>

#include "base/text/unicode.h"

namespace gpuward::compat::smi {
namespace {

/// Returns the contents of /proc/PID/NAME up to the first NUL, or an empty string on failure.
std::string ReadProcFile(unsigned pid, const char* name) {
  std::array<char, PATH_MAX> text{};
  const int file = open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, text.data(), text.size() - 1);
  close(file);
  return size > 0 ? text.data() : "";
}

}  // namespace

CellText FormatNumber(const gpuward_device& device, Metric metric, double scale, int decimals) {
  const gpuward_reading reading = ValueOf(device, metric);
  if (reading.status != GPUWARD_OK) return std::nullopt;
  return fmt::format("{:.{}f}", reading.value * scale, decimals);
}

CellText Mebibytes(double bytes) {
  return std::isnan(bytes) ? CellText() : fmt::format("{:.0f}", std::ceil(bytes / (1 << 20)));
}

CellText Mebibytes(const gpuward_device& device, Metric metric) {
  return Mebibytes(ValueOf(device, metric).value);
}

CellText FormatFlag(const gpuward_device& device, Metric flag, const char* yes, const char* no) {
  const gpuward_reading reading = ValueOf(device, flag);
  if (reading.status != GPUWARD_OK) return std::nullopt;
  return reading.value != 0 ? yes : no;
}

CellText PerformanceState(const gpuward_device& device) {
  const CellText number = FormatNumber(device, Metric::kPerformanceState);
  return number ? "P" + *number : number;
}

CellText BusId(const gpuward_device& device) {
  const auto pci = PciOf(device);
  return pci ? pci->bus_id.data() : CellText();
}

CellText PrintableText(const char* text) { return *text == '\0' ? CellText() : Printable(text); }

std::string CommandOf(const gpuward_process& process) {
  // Reading the command line of a process that is stuck in an unhealthy driver can block.
  const bool healthy = process.device->health == std::string_view("ok");
  std::string command;
  if (healthy && ReadProcFile(process.pid, "comm") == fmt::format("{}\n", process.name))
    command = ReadProcFile(process.pid, "cmdline");
  return PrintableText(command.empty() ? process.name : command.c_str()).value_or("[Not Found]");
}

std::string TypeOf(const gpuward_process& process) {
  std::string type;
  for (const auto& [bit, letter] :
       {std::pair(GPUWARD_MPS, 'M'), {GPUWARD_COMPUTE, 'C'}, {GPUWARD_GRAPHICS, 'G'}}) {
    if ((process.contexts & bit) != 0) type += fmt::format("{}{}", type.empty() ? "" : "+", letter);
  }
  return type;
}

std::string FormatTime(timespec time, const char* format, bool milliseconds) {
  std::tm local{};
  std::array<char, 64> text{};
  localtime_r(&time.tv_sec, &local);
  std::strftime(text.data(), text.size(), format, &local);
  return milliseconds ? fmt::format("{}.{:03}", text.data(), time.tv_nsec / 1'000'000)
                      : text.data();
}

std::string FormatNow(const char* format, bool milliseconds) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return FormatTime(now, format, milliseconds);
}

}  // namespace gpuward::compat::smi
