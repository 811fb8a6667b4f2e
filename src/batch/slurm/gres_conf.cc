#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "batch/slurm/devices.h"
#include "cli/commands/commands.h"
#include "cli/source/gpu_selection.h"
#include "cli/render/terminal.h"
#include "host/sysfs.h"
#include "model/topology.h"

namespace gpuward::cli {
namespace {

/// Part of the name that Slurm's own detection gives, as it must be where both are used.
std::string TypeOf(const Device& device) {
  std::string name =
      Lower(device.partition ? device.partition->profile : device.gpu->identity.name);
  if (name.starts_with("nvidia ")) name.erase(0, 7);
  std::string type;
  for (const char c : name) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-') {
      type += c;
    } else if (!type.empty() && !type.ends_with('_')) {
      type += '_';
    }
  }
  if (type.ends_with('_')) type.pop_back();
  if (type.empty()) return std::string(Word(device.gpu->vendor));
  return type;
}

/// Slurm counts cores socket by socket, without their threads, and takes whole sockets only.
class Sockets {
 public:
  explicit Sockets(const std::string& sysroot) {
    const std::string directory = sysroot + "/sys/devices/system/cpu";
    for (const int cpu : NumberedEntries(directory, "cpu")) {
      const std::string topology = fmt::format("{}/cpu{}/topology/", directory, cpu);
      const auto socket = ParseInteger(ReadAttribute(topology + "physical_package_id"));
      if (!socket) continue;
      socket_of_[std::to_string(cpu)] = *socket;
      cores_[*socket].insert(ReadAttribute(topology + "thread_siblings_list"));
    }
  }

  /// Empty unless the CPUs are all in one of several sockets.
  std::string CoresNear(const std::string& cpus) const {
    std::set<std::int64_t> near;
    for (const std::string& cpu :
         ExpandHostList("[" + cpus + "]").value_or(std::vector<std::string>())) {
      if (socket_of_.contains(cpu)) near.insert(socket_of_.at(cpu));
    }
    if (near.size() != 1 || cores_.size() < 2) return {};
    std::size_t first = 0;
    for (const auto& [socket, cores] : cores_) {
      if (near.contains(socket)) return fmt::format("{}-{}", first, first + cores.size() - 1);
      first += cores.size();
    }
    return {};
  }

 private:
  std::map<std::string, std::int64_t> socket_of_;
  std::map<std::int64_t, std::set<std::string>> cores_;
};

/// Empty if no two are linked. Partitions never are, and Slurm wants it on all lines or none.
std::string LinksOf(const Device& device, std::span<const Device> all) {
  const auto links = [](const Device& a, const Device& b) {
    return &a == &b ? -1 : ConnectionBetween(*a.gpu, *b.gpu).links;
  };
  const bool any = std::ranges::any_of(all, [&](const Device& a) {
    return std::ranges::any_of(all, [&](const Device& b) { return links(a, b) > 0; });
  });
  if (!any || std::ranges::any_of(all, &Device::partition)) return {};
  std::vector<std::string> counts;
  for (const Device& other : all) counts.push_back(std::to_string(links(device, other)));
  return Join(counts, ",");
}

std::string LineOf(const Device& device, std::span<const Device> all, const Sockets& sockets) {
  std::string line =
      fmt::format("Name=gpu Type={} {}={}", TypeOf(device),
                  device.files.size() > 1 ? "MultipleFiles" : "File", Join(device.files, ","));
  if (const std::string cores = sockets.CoresNear(device.gpu->sample.wiring.cpus); !cores.empty())
    line += " Cores=" + cores;
  if (const std::string links = LinksOf(device, all); !links.empty()) line += " Links=" + links;
  return fmt::format("{} Flags={}_gpu_env  # {}\n", line, Word(device.gpu->vendor),
                     Printable(device.Uuid()));
}

}  // namespace

Result<ExitStatus> PrintGres(const Invocation& invocation) {
  Selection selection = TRY(Selection::Open(invocation));
  const Node node = TRY(selection.Read());
  const config::Config& config = selection.Settings();
  std::vector<Device> devices =
      DevicesOf(node, config.proc_root.empty() ? "/proc" : config.proc_root);
  std::erase_if(devices, [](const Device& device) {
    const bool barren = !device.partition && device.gpu->vendor == Vendor::kNvidia &&
                        device.gpu->sample.readings.IsSet(Metric::kPartitioningEnabled);
    if (barren)
      Warn(DisplayName(*device.gpu) + " is left out: it is in MIG mode, but has no instance");
    return barren;
  });
  if (devices.empty()) return Fail("there is no GPU to list", "`gpuward doctor` says why");
  for (const Device& device : devices) {
    // A file without it would look sound, and number the others differently.
    if (device.files.empty() || !IsUp(*device.gpu)) {
      return Fail(DisplayName(*device.gpu) + " gives no readings, or has no device file",
                  "see `gpuward health`, or name the others with --gpu");
    }
  }
  // Slurm numbers them type by type, and `Links` goes by those numbers. It can give a job no GPU,
  // and no error, if whole GPUs stand after MIG instances.
  std::map<std::string, std::size_t> places;
  for (const Device& device : devices) places.try_emplace(TypeOf(device), places.size());
  std::ranges::sort(devices, {}, [&](const Device& device) {
    return std::tuple(device.files.size(), places.at(TypeOf(device)), device.gpu, device.partition);
  });

  const Sockets sockets(config.sysroot);
  std::string lines;
  std::vector<std::string> types;
  std::vector<std::string> counts;
  for (const Device& device : devices) {
    lines += LineOf(device, devices, sockets);
    const std::string type = TypeOf(device);
    if (std::ranges::count(types, type) == 0)
      counts.push_back(fmt::format("gpu:{}:{}", type, std::ranges::count(devices, type, TypeOf)));
    types.push_back(type);
  }
  return Print(fmt::format(
      "# gres.conf for {}{}\n# slurm.conf needs GresTypes=gpu, and on the node's line Gres={}\n{}",
      Printable(node.name), node.simulation.empty() ? "" : " (simulated)", Join(counts, ","),
      lines));
}

}  // namespace gpuward::cli
