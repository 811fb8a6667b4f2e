#include "probe/drm/client_list.h"

#include <unistd.h>

#include <algorithm>

#include "base/text/strings.h"
#include "host/sysfs.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

/// A row has the command, PID, minor, two flags and further columns. The command may contain any
/// text, so the row is searched from its end.
std::optional<int> PidIn(std::string_view row) {
  std::vector<std::string_view> words = Split(row, ' ');
  std::erase(words, "");
  const auto is_flag = [](std::string_view word) { return word == "y" || word == "n"; };
  for (std::size_t end = words.size(); end >= 4; --end) {
    if (is_flag(words[end - 1]) && is_flag(words[end - 2])) return NumberAfter("", words[end - 4]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::map<int, int>> ParseClientList(std::string_view text) {
  const std::vector<std::string_view> rows = Split(Trim(text), '\n');
  if (!rows.front().starts_with("command")) return std::nullopt;
  std::map<int, int> files;
  for (const std::string_view row : std::span(rows).subspan(1)) ++files[PidIn(row).value_or(0)];
  return files;
}

ClientList::ClientList(std::string sysroot, std::string proc_root)
    : sysroot_(std::move(sysroot)),
      proc_root_(std::move(proc_root)),
      same_pids_(HasOurPids(proc_root_)) {}

std::optional<ScanResult> ClientList::Read(std::span<const int> minors) {
  if (!same_pids_) return std::nullopt;
  std::map<int, int> files;
  for (const int minor : minors) {
    const auto listed = ParseClientList(
        ReadText(fmt::format("{}/sys/kernel/debug/dri/{}/clients", sysroot_, minor)).value_or(""));
    if (!listed) return std::nullopt;
    for (const auto& [pid, count] : *listed) files[pid] += count;
  }
  files.erase(getpid());
  std::erase_if(processes_, [&](const auto& entry) { return !files.contains(entry.first); });

  ScanResult scan;
  bool complete = true;
  for (const auto& [pid, count] : files) {
    ListedProcess& process = processes_[pid];
    if (process.files != count) process = {count, ScanProcess(proc_root_, pid).descriptors};
    complete = complete && !process.descriptors.empty();
    std::ranges::copy(process.descriptors, std::back_inserter(scan.descriptors));
  }
  return complete ? std::optional(std::move(scan)) : std::nullopt;
}

}  // namespace gpuward::probe::drm
