#include "sim/xid.h"

#include <fcntl.h>

#include "base/system/file.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"

namespace gpuward::sim {
namespace {

std::string LogRecord(const SimGpu& gpu, const NewXid& xid) {
  const auto* process = std::ranges::find_if(
      gpu.processes, [&](const SimProcess& p) { return p.pid.load() == xid.pid; });
  const bool named = process != gpu.processes.end() && !process->name.View().empty();
  const std::string culprit =
      xid.pid ? fmt::format("pid={}, name={}", *xid.pid, named ? process->name.View() : "<unknown>")
              : "pid='<unknown>', name=<unknown>";
  // The time also serves as the sequence number, which only has to increase.
  return fmt::format("4,{0},{0},-;NVRM: Xid (PCI:{1:04x}:{2:02x}:{3:02x}{4}): {5}, {6}, {7}",
                     SinceBoot() / std::chrono::microseconds(1), gpu.pci_domain, gpu.pci_bus,
                     gpu.pci_device,
                     xid.gpu_instance ? fmt::format(" GPU-I:{:02}", *xid.gpu_instance) : "",
                     xid.code, culprit, xid.text);
}

}  // namespace

Result<> RaiseXid(const std::string& directory, SimGpu& gpu, const NewXid& xid) {
  if (gpu.driver != KernelDriver::kNvidia) return {};
  if (xid.only != "events") {
    const Fd log = TRY(Open(directory + kKernelLogFile, O_WRONLY | O_APPEND));
    TRY(WriteAll(log.Get(), Printable(LogRecord(gpu, xid)) + '\n'));
  }
  if (xid.only != "log") {
    gpu.recent_xids[gpu.xids_raised % gpu.recent_xids.size()] = {
        xid.code, xid.gpu_instance.value_or(nvml::kNoInstance)};
    ++gpu.xids_raised;
  }
  return {};
}

}  // namespace gpuward::sim
