#include "probe/amd/kfd_topology.h"

#include <algorithm>
#include <set>

#include "base/text/strings.h"
#include "host/sysfs.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

constexpr std::uint32_t kFunctionBits = 7;
constexpr std::uint64_t kXgmi = 11;
constexpr std::uint64_t kWeightOfHop = 15;
// This is the weight from a partition to any other card.
constexpr std::uint64_t kWeightFromPartition = 41;

std::uint64_t ValueOf(const KfdProperties& properties, std::string_view key) {
  const auto found = properties.find(key);
  return found == properties.end() ? 0 : found->second;
}

KfdProperties ReadProperties(const std::string& directory) {
  return ParseProperties(drm::ReadText(directory + "/properties").value_or(""));
}

std::string AddressOf(std::uint32_t domain, std::uint32_t location) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, location >> 8 & 0xFF, location >> 3 & 0x1F,
                     location & kFunctionBits);
}

std::optional<double> MemoryOf(const std::string& node) {
  double bytes = 0;
  for (const int bank : NumberedEntries(node + "/mem_banks", "")) {
    bytes += static_cast<double>(
        ValueOf(ReadProperties(fmt::format("{}/mem_banks/{}", node, bank)), "size_in_bytes"));
  }
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

/// Some kernels give all of a GPU's partitions the same location. They are then numbered in order.
void NumberPartitions(std::vector<KfdNode>& nodes) {
  std::set<std::uint32_t> locations;
  for (const KfdNode& node : nodes) locations.insert(node.location);
  for (int position = 0; KfdNode & node : nodes) {
    node.partition = locations.size() == nodes.size() ? node.partition : position;
    ++position;
  }
  std::ranges::sort(nodes, {}, &KfdNode::partition);
}

}  // namespace

KfdProperties ParseProperties(std::string_view text) {
  KfdProperties properties;
  for (std::string_view line : Split(AttributeText(text), '\n')) {
    line = Trim(line);
    const std::size_t space = line.find_first_of(" \t");
    if (space == std::string_view::npos) continue;
    if (const auto value = ParseUnsigned(line.substr(space)))
      properties[std::string(line.substr(0, space))] = *value;
  }
  return properties;
}

std::optional<KfdNode> NodeFrom(int number, const KfdProperties& properties) {
  const auto value = [&](std::string_view key) { return ValueOf(properties, key); };
  if (value("simd_count") == 0 || !properties.contains("location_id")) return std::nullopt;
  const std::uint64_t target = value("gfx_target_version");
  return KfdNode{
      .number = number,
      .domain = static_cast<std::uint32_t>(value("domain")),
      .location = static_cast<std::uint32_t>(value("location_id")),
      .render_minor =
          static_cast<int>(std::min<std::uint64_t>(value("drm_render_minor"), INT32_MAX)),
      .dies = static_cast<int>(std::clamp<std::uint64_t>(value("num_xcc"), 1, 64)),
      .target = target == 0 ? ""
                            : fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100,
                                          target % 100),
  };
}

KfdGpus GroupByCard(std::vector<KfdNode> nodes, std::span<const std::string> addresses) {
  const auto is_card = [&](const std::string& address) {
    return std::ranges::count(addresses, address) > 0;
  };
  KfdGpus gpus;
  for (KfdNode& node : nodes) {
    std::string address = AddressOf(node.domain, node.location);
    if (!is_card(address)) {
      address = AddressOf(node.domain, node.location & ~kFunctionBits);
      node.partition = static_cast<int>(node.location & kFunctionBits);
    }
    if (is_card(address)) gpus[address].nodes.push_back(std::move(node));
  }
  for (auto& [address, gpu] : gpus) NumberPartitions(gpu.nodes);
  return gpus;
}

std::shared_ptr<const KfdGpus> KfdTopology::Current(const std::vector<std::string>& addresses) {
  std::string stamp = ReadAttribute(directory_ + "/generation_id");
  if (stamp.empty()) stamp = Join(ListDirectory(directory_ + "/nodes"), " ");
  stamp += " " + Join(addresses, " ");
  const std::scoped_lock lock(mutex_);
  if (stamp != stamp_) {
    std::vector<KfdNode> nodes = ReadNodes();
    // The kernel increments the generation before it fills in a new node, and sets the render minor
    // last.
    stamp_ = std::ranges::count(nodes, 0, &KfdNode::render_minor) == 0 ? stamp : "";
    KfdGpus gpus = GroupByCard(std::move(nodes), addresses);
    for (auto& [address, gpu] : gpus) gpu.xgmi_peers = XgmiPeers(address, gpus);
    gpus_ = std::make_shared<KfdGpus>(std::move(gpus));
  }
  return gpus_;
}

std::vector<KfdNode> KfdTopology::ReadNodes() const {
  std::vector<KfdNode> nodes;
  for (const int number : NumberedEntries(directory_ + "/nodes", "")) {
    const std::string path = fmt::format("{}/nodes/{}", directory_, number);
    std::optional<KfdNode> node = NodeFrom(number, ReadProperties(path));
    if (!node) continue;
    node->id = ParseUnsigned(ReadAttribute(path + "/gpu_id"));
    node->memory_bytes = MemoryOf(path);
    nodes.push_back(*std::move(node));
  }
  return nodes;
}

// KFD lists every node of the hive, however many hops away it is.
std::vector<std::string> KfdTopology::XgmiPeers(const std::string& address,
                                                const KfdGpus& gpus) const {
  const std::string links =
      fmt::format("{}/nodes/{}/io_links", directory_, gpus.at(address).nodes.front().number);
  std::set<std::string> peers;
  for (const int number : NumberedEntries(links, "")) {
    const KfdProperties link = ReadProperties(fmt::format("{}/{}", links, number));
    const std::uint64_t weight = ValueOf(link, "weight");
    if (ValueOf(link, "type") != kXgmi || (weight > kWeightOfHop && weight != kWeightFromPartition))
      continue;
    const auto to = static_cast<int>(ValueOf(link, "node_to"));
    for (const auto& [peer_address, peer] : gpus) {
      if (peer_address != address && std::ranges::count(peer.nodes, to, &KfdNode::number) > 0)
        peers.insert(peer_address);
    }
  }
  return {peers.begin(), peers.end()};
}

}  // namespace gpuward::probe::amd
