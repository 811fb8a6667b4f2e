#include "batch/slurm/gres_conf.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "host/sysfs.h"
#include "model/topology.h"

namespace gpuward::batch {
namespace {

/// Returns a substring of the name that Slurm detects, which Slurm requires if AutoDetect is on
/// too.
std::string TypeOf(const GresDevice& device) {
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
  if (type.empty()) return std::string(EnumName(device.gpu->vendor));
  return type;
}

/// The machine's CPU sockets. Slurm numbers cores socket by socket, ignores their threads, and
/// accepts only whole sockets in `Cores=`.
class CpuSockets {
 public:
  explicit CpuSockets(const std::string& sysroot) {
    const std::string directory = sysroot + "/sys/devices/system/cpu";
    for (const int cpu : NumberedEntries(directory, "cpu")) {
      const std::string topology = fmt::format("{}/cpu{}/topology/", directory, cpu);
      const auto socket = ParseInteger(ReadAttribute(topology + "physical_package_id"));
      if (!socket) continue;
      socket_of_[std::to_string(cpu)] = *socket;
      cores_[*socket].insert(ReadAttribute(topology + "thread_siblings_list"));
    }
  }

  /// Returns the cores of the socket that has `cpus`. The result is empty if the CPUs span several
  /// sockets, or if the machine has only one.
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

/// Returns the value of `Links=`, or an empty string if no two devices are linked. It is also empty
/// if there is any partition, because partitions have no links and Slurm needs `Links=` on all
/// lines or none.
std::string LinksOf(const GresDevice& device, std::span<const GresDevice> all) {
  const auto links = [](const GresDevice& a, const GresDevice& b) {
    return &a == &b ? -1 : ConnectionBetween(*a.gpu, *b.gpu).links;
  };
  const bool any = std::ranges::any_of(all, [&](const GresDevice& a) {
    return std::ranges::any_of(all, [&](const GresDevice& b) { return links(a, b) > 0; });
  });
  if (!any || std::ranges::any_of(all, &GresDevice::partition)) return {};
  std::vector<std::string> counts;
  for (const GresDevice& other : all) counts.push_back(std::to_string(links(device, other)));
  return Join(counts, ",");
}

std::string LineOf(const GresDevice& device, std::span<const GresDevice> all,
                   const CpuSockets& sockets) {
  std::string line =
      fmt::format("Name=gpu Type={} {}={}", TypeOf(device),
                  device.files.size() > 1 ? "MultipleFiles" : "File", Join(device.files, ","));
  if (const std::string cores = sockets.CoresNear(device.gpu->sample.topology.cpus); !cores.empty())
    line += " Cores=" + cores;
  if (const std::string links = LinksOf(device, all); !links.empty()) line += " Links=" + links;
  return fmt::format("{} Flags={}_gpu_env  # {}\n", line, EnumName(device.gpu->vendor),
                     Printable(device.Uuid()));
}

}  // namespace

Result<std::string> MakeGresConf(const Node& node, std::vector<GresDevice> devices,
                                 const std::string& sysroot) {
  if (devices.empty()) return Fail("there is no GPU to list", "`gpuward doctor` says why");
  for (const GresDevice& device : devices) {
    // Omitting the device would give a file that looks valid, but numbers the others differently.
    if (device.files.empty() || !IsUp(*device.gpu)) {
      return Fail(DisplayName(*device.gpu) + " has no readings, or has no device file",
                  "see `gpuward health`, or name the others with --gpu");
    }
  }
  // Slurm numbers devices type by type, and `Links=` uses those numbers. Whole GPUs must come
  // before MIG instances, or Slurm may silently give a job no GPU.
  std::map<std::string, std::size_t> type_order;
  for (const GresDevice& device : devices)
    type_order.try_emplace(TypeOf(device), type_order.size());
  std::ranges::sort(devices, {}, [&](const GresDevice& device) {
    return std::tuple(device.files.size(), type_order.at(TypeOf(device)), device.gpu,
                      device.partition);
  });

  const CpuSockets sockets(sysroot);
  std::string lines;
  std::vector<std::string> types;
  std::vector<std::string> counts;
  for (const GresDevice& device : devices) {
    lines += LineOf(device, devices, sockets);
    const std::string type = TypeOf(device);
    if (std::ranges::count(types, type) == 0)
      counts.push_back(fmt::format("gpu:{}:{}", type, std::ranges::count(devices, type, TypeOf)));
    types.push_back(type);
  }
  return fmt::format(
      "# gres.conf for {}{}\n# slurm.conf needs GresTypes=gpu, and on the node's line Gres={}\n{}",
      Printable(node.name), node.simulation.empty() ? "" : " (simulated)", Join(counts, ","),
      lines);
}

}  // namespace gpuward::batch
