#include "cli/render/diag_results.h"

#include <algorithm>

#include "base/text/strings.h"

namespace gpuward::cli {
namespace {

/// Returns text such as "0-2,5". Each number is padded with zeros to `width` digits.
std::string Ranges(const std::set<std::int64_t>& numbers, std::size_t width) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const std::int64_t first = *next;
    std::int64_t last = first;
    for (++next; next != numbers.end() && *next == last + 1; ++next) ++last;
    ranges.push_back(first == last ? fmt::format("{:0{}}", first, width)
                                   : fmt::format("{:0{}}-{:0{}}", first, width, last, width));
  }
  return Join(ranges, ",");
}

/// A GPU stands for its partitions if it has several, and all of them are meant.
std::string NameDevicesOfNode(const DiagReport& report, const std::set<std::size_t>& positions) {
  std::map<std::string, std::vector<std::size_t>> devices_of_gpu;
  for (std::size_t i = 0; i < report.devices.size(); ++i)
    devices_of_gpu[report.devices[i].gpu_uuid].push_back(i);
  std::set<std::int64_t> whole;
  std::set<std::int64_t> partitioned;
  std::vector<std::string> names;
  for (const std::size_t position : positions) {
    const DeviceDiagnosis& device = report.devices[position];
    const std::vector<std::size_t>& siblings = devices_of_gpu[device.gpu_uuid];
    if (device.index && !device.IsPartition()) {
      whole.insert(*device.index);
    } else if (device.index && siblings.size() > 1 && std::ranges::includes(positions, siblings)) {
      partitioned.insert(*device.index);
    } else {
      names.push_back(DisplayName(device));
    }
  }
  const auto name_gpus = [](const std::set<std::int64_t>& indices) {
    return fmt::format("GPU{} {}", indices.size() == 1 ? "" : "s", Ranges(indices, 1));
  };
  if (!partitioned.empty()) names.insert(names.begin(), name_gpus(partitioned) + "'s partitions");
  if (!whole.empty()) names.insert(names.begin(), name_gpus(whole));
  return Join(names, ", ");
}

}  // namespace

Verdict VerdictOf(const DiagResults& results) {
  const bool is_complete = !results.reports.empty() && results.untested.empty();
  Verdict worst = is_complete ? Verdict::kPass : Verdict::kNotTested;
  for (const DiagReport& report : results.reports) {
    worst = std::max({worst, VerdictOf(report),  //
                      report.ended_at ? Verdict::kPass : Verdict::kNotTested});
  }
  return worst;
}

TextStyle StyleOf(Verdict verdict) {
  if (verdict == Verdict::kPass) return TextStyle::kGreen;
  return verdict == Verdict::kFail ? TextStyle::kRed : TextStyle::kYellow;
}

std::string CountDevices(std::span<const DiagReport> reports) {
  std::size_t count = 0;
  bool has_partition = false;
  for (const DiagReport& report : reports) {
    count += report.devices.size();
    has_partition |= std::ranges::any_of(report.devices, &DeviceDiagnosis::IsPartition);
  }
  return fmt::format("{} {}{}", count, has_partition ? "device" : "GPU", count == 1 ? "" : "s");
}

std::string NameDevices(const DiagResults& results, const std::set<DevicePosition>& devices) {
  std::map<std::size_t, std::set<std::size_t>> by_report;
  for (const auto& [report, device] : devices) by_report[report].insert(device);
  std::vector<std::string> names;  // These are in the order of the nodes.
  std::map<std::string, std::vector<std::string>> nodes_of_name;
  for (const auto& [report, positions] : by_report) {
    std::string name = NameDevicesOfNode(results.reports[report], positions);
    if (!results.HasSeveralNodes()) return name;
    if (!nodes_of_name.contains(name)) names.push_back(name);
    nodes_of_name[name].push_back(results.reports[report].node);
  }
  for (std::string& name : names) name = fmt::format("{} {}", NameNodes(nodes_of_name[name]), name);
  return Join(names, "; ");
}

std::string NameNodes(const std::vector<std::string>& names) {
  // The key is a name without its last digits, and the number of those digits.
  std::map<std::pair<std::string, std::size_t>, std::set<std::int64_t>> numbers_of_prefix;
  for (const std::string& name : names) {
    const std::size_t end = name.find_last_not_of("0123456789") + 1;
    if (const auto number = ParseInteger(name.substr(end)); number && name.size() - end < 10) {
      numbers_of_prefix[{name.substr(0, end), name.size() - end}].insert(*number);
    } else {
      numbers_of_prefix[{name, 0}] = {};
    }
  }
  std::vector<std::string> parts;
  for (const auto& [key, numbers] : numbers_of_prefix) {
    const std::string ranges = Ranges(numbers, key.second);
    parts.push_back(key.first + (numbers.size() > 1 ? "[" + ranges + "]" : ranges));
  }
  return Join(parts, ",");
}

}  // namespace gpuward::cli
