#include "cli/render/processes.h"

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "base/time/elapsed_text.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"

namespace gpuward::cli {
namespace {

/// A command line that cannot be read is replaced by the name in brackets, as in ps(1).
std::string CommandOrName(const Process& process, const CommandLines& lines, std::size_t room) {
  const std::string command = ShowCommand(process, lines, room);
  return command.empty() && !process.name.empty() ? "[" + process.name + "]" : command;
}

}  // namespace

std::string OwnersOf(const Process& process) {
  std::string text;
  for (const Owner& owner : process.owners) text += (text.empty() ? "" : ", ") + ShowOwner(owner);
  return text;
}

std::string ShowAge(const Process& process, std::chrono::nanoseconds now) {
  return AgeOf(process, now).transform(Seconds).transform(FormatElapsed).value_or("");
}

std::string ShowIdleTime(ProcessOnGpu entry) {
  const std::optional<IdleTime> idle = IdleTimeOf(entry);
  if (!idle) return "";
  if (idle->IsWorking()) return "busy";
  return (idle->is_lower_bound ? ">" : "") + FormatElapsed(Seconds(idle->duration));
}

std::string ShowCommand(const Process& process, const CommandLines& lines, std::size_t room) {
  const auto found = lines.find(KeyOf(process));
  if (found == lines.end()) return "";
  std::string text = Join(found->second.words, " ");
  if (text.size() > room && text.starts_with('/'))
    text.erase(0, text.rfind('/', text.find(' ')) + 1);
  return text;
}

std::string RenderProcesses(std::span<const NodeProcesses> nodes, const CommandLines* lines,
                            const Terminal& terminal) {
  TextTable table({{"NODE", false, 0, 0, true},
                   {"GPU", true},
                   {"PID", true},
                   {"USER", false, 1, 8},
                   {"OWNER", false, 3, 12, true},
                   {"MEMORY", true, 2},
                   {"UTIL", true, 6},
                   {"CPU", true, 5},
                   {"AGE", true, 4},
                   {"IDLE", true},
                   {lines ? "COMMAND" : "PROCESS", false, 0, 26}});
  for (const auto& [node, processes] : nodes) {
    for (const ProcessOnGpu& entry : processes) {
      const Process& process = *entry.process;
      std::vector<TableCell> row;
      const auto add = [&](const std::string& text) { row.push_back({text.empty() ? "-" : text}); };
      add(lines ? "" : node->name);
      add(ShowDeviceOf(*entry.gpu, process));
      add(std::to_string(process.pid));
      add(process.user);
      add(OwnersOf(process));
      add(process.memory_used_bytes.transform(ShowBytes).value_or(""));
      add(process.utilization_ratio.transform(ShowRatio).value_or(""));
      add(process.cpu_cores.transform(ShowRatio).value_or(""));
      add(ShowAge(process, node->taken_at));
      add(ShowIdleTime(entry));
      add(lines ? CommandOrName(process, *lines, terminal.columns / 4) : process.name);
      table.Add(std::move(row));
    }
  }
  return table.Render(terminal);
}

}  // namespace gpuward::cli
