#include "agent/health/link_checks.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "agent/health/fabric_finding.h"
#include "model/link_count.h"
#include "model/peers.h"

namespace gpuward::agent {
namespace {

using enum Metric;

constexpr std::string_view kLinkDownCode = "link_down";
constexpr std::string_view kFewerLinksCode = "fewer_links";
constexpr std::string_view kAction =
    "reset the GPU when it is idle; if this lasts, check the bridge or the baseboard; if it is "
    "meant to be so, run `gpuward health accept`";

/// A GPU that is first seen this soon after boot has only just got its driver.
constexpr std::chrono::minutes kBootTime{2};

bool IsAboutLinks(const HealthReason& reason) {
  return reason.code == kLinkDownCode || reason.code == kFewerLinksCode;
}

bool IsAboutFabric(const HealthReason& reason) {
  return reason.code.starts_with(kFabricCodePrefix) && reason.severity != Health::kOk;
}

/// Without the ports' states, `kActiveLinks` counts neighbours, which differ on a sound board.
bool CountsPorts(const Gpu& gpu) {
  return gpu.sample.readings[kLinkPorts] || !gpu.sample.readings[kActiveLinks];
}

/// Whether the direct links of the other GPUs show that `gpu`, which has no link up, should have
/// some. A card without a bridge is sound, even beside cards that have one.
bool IsLeftOut(const Gpu& gpu, std::span<const Gpu* const> peers) {
  std::set<std::string_view> linked;
  for (const Gpu* peer : peers) {
    if (peer->sample.readings.IsSet(kActiveLinks)) linked.insert(peer->identity.pci_address);
    for (const Link& link : peer->sample.topology.links) linked.insert(link.remote_pci_address);
  }
  linked.erase("");
  // Bridges and boards join even numbers of GPUs.
  return linked.contains(gpu.identity.pci_address) || (linked.size() > 1 && linked.size() % 2 == 1);
}

/// Whether the GPU's ports are known to be connected, although no GPU of its model has a link up.
bool HasConnectedPorts(const Gpu& gpu, std::span<const Gpu* const> peers) {
  constexpr std::size_t kGpusOnSmallestBoard = 4;
  // A virtual machine that has only one GPU of a board, or two without their switches, has no
  // links.
  if (!gpu.sample.readings.IsSet(kLinkPorts) || peers.empty()) return false;
  const std::string& name = gpu.identity.name;
  // These names belong to modules, which work only on a baseboard that links them.
  const bool is_module = name.contains("SXM") || name.ends_with(" HBM3");
  return HasJoinedFabric(gpu.sample.readings) || !gpu.sample.topology.links.empty() ||
         (is_module && peers.size() + 1 >= kGpusOnSmallestBoard);
}

std::string LinksUp(int count) {
  return count == 1 ? "1 link" : fmt::format("{} links", count == 0 ? "no" : std::to_string(count));
}

}  // namespace

void LinkChecks::Observe(const Node& node) {
  std::erase_if(histories_, [&](const auto& entry) { return !FindGpu(node.gpus, entry.first); });
  const auto settled = node.taken_at + kSettlingTime;
  for (const Gpu& gpu : node.gpus) {
    const auto [entry, is_new] = histories_.try_emplace(gpu.identity.uuid);
    History& history = entry->second;
    const Readings& readings = gpu.sample.readings;

    const double energy = readings[kEnergy].value_or(history.energy_joules);
    const bool was_reset = energy < std::exchange(history.energy_joules, energy) / 2 &&
                           TraitsOf(gpu.vendor).energy_counter_shows_reset;
    const bool has_arrived = is_new && (node_was_ready_ || node.taken_at < kBootTime);
    if (was_reset || has_arrived || (node_was_ready_ && !IsUp(gpu)))
      history.starts_until = history.links_settle_at = settled;

    // The driver can hide the links a moment before it shows why, which may be MIG mode or a reset.
    const bool were_shown =
        std::exchange(history.driver_shows_links, readings[kActiveLinks].has_value());
    const bool have_gone = were_shown && IsAbsent(readings[kActiveLinks], Missing::kNotSupported);
    if (have_gone || gpu.sample.suspended || (IsUp(gpu) && MayBeInMigMode(gpu)))
      history.links_settle_at = settled;

    history.links_up = CountLinksUp(gpu);
    if (gpu.sample.topology.links.size() > history.most_links.size())
      history.most_links = gpu.sample.topology.links;
  }
  node_was_ready_ = node_was_ready_ || node.ready;
}

bool LinkChecks::RememberLinks(GpuHealthRecord& record) const {
  const int up = histories_.at(record.identity.uuid).links_up.value_or(0);
  if (up <= record.expected_links) return false;
  record.expected_links = up;
  record.accepted_fewer_links = false;
  return true;
}

std::vector<HealthReason> LinkChecks::Findings(const Node& node, const Gpu& gpu,
                                               const GpuHealthRecord& record) const {
  const History& history = histories_.at(gpu.identity.uuid);
  const std::vector<HealthReason>& raised = record.raised_findings;
  std::vector<HealthReason> findings;
  // A finding outlasts a sleep or a reset, so that the GPU is not handed out in between.
  if (IsUnreadable(gpu, kActiveLinks)) {
    std::ranges::copy_if(raised, std::back_inserter(findings), IsAboutLinks);
  } else if (!AreSettling(node, gpu) || std::ranges::any_of(raised, IsAboutLinks)) {
    findings = LinkFindings(node, gpu, record);
  }

  const bool is_starting =
      node.taken_at < history.starts_until && std::ranges::none_of(raised, IsAboutFabric);
  const auto started_at =
      std::max(history.starts_until - kSettlingTime, std::chrono::nanoseconds());
  const bool is_overdue = IsOverdueToJoin(raised, node.time, node.taken_at - started_at);
  if (IsUnreadable(gpu, kFabricState)) {
    std::ranges::copy_if(raised, std::back_inserter(findings), IsAboutFabric);
  } else if (auto finding = FabricFinding(gpu.sample.readings, is_starting, is_overdue)) {
    findings.push_back(*std::move(finding));
  }
  return findings;
}

bool LinkChecks::Accept(GpuHealthRecord& record, bool despite_peers) const {
  const auto history = histories_.find(record.identity.uuid);
  const std::optional<int> up =
      history == histories_.end() ? std::nullopt : history->second.links_up;
  if (!up || std::ranges::none_of(record.raised_findings, IsAboutLinks)) return false;
  record.expected_links = *up;
  record.accepted_fewer_links = record.accepted_fewer_links || despite_peers;
  return true;
}

std::vector<HealthReason> LinkChecks::LinkFindings(const Node& node, const Gpu& gpu,
                                                   const GpuHealthRecord& record) const {
  const std::optional<int> counted = histories_.at(gpu.identity.uuid).links_up;
  if (!counted) return {};
  const int up = *counted;
  const Readings& readings = gpu.sample.readings;
  // Links that are down do not show where they lead, but the stored finding still does.
  const bool was_cut_off =
      std::ranges::any_of(record.raised_findings, [](const HealthReason& reason) {
        return IsAboutLinks(reason) && reason.severity == Health::kFailed;
      });
  const bool on_switch = was_cut_off || IsOnSwitch(node, gpu);
  // A link that the driver calls failed has a finding of its own.
  const int explained = up + static_cast<int>(readings[kFailedLinks].value_or(0));
  const auto lacks = [&](int wanted) {
    return explained < wanted &&
           (on_switch || explained + ExcusedLinks(node, gpu, wanted) < wanted);
  };
  std::vector<HealthReason> findings;
  const auto add = [&](std::string_view code, std::string message) {
    // Programs expect to reach every GPU on a switch, so a GPU that is cut off makes them fail.
    const bool cut_off = on_switch && up == 0;
    findings.push_back({std::string(code),
                        std::move(message),
                        std::string(kAction),
                        {},
                        cut_off ? Health::kFailed : Health::kWarning});
  };

  if (lacks(record.expected_links))
    add(kLinkDownCode,
        fmt::format("the GPU has {} up, but it had {}", LinksUp(up), record.expected_links));
  if (record.accepted_fewer_links || !CountsPorts(gpu)) return findings;

  const std::vector<const Gpu*> peers = PeersOf(gpu, node.gpus);
  int most = 0;
  for (const Gpu* peer : peers) {
    if (CountsPorts(*peer))
      most = std::max(most, histories_.at(peer->identity.uuid).links_up.value_or(0));
  }
  if (lacks(most) && (up > 0 || on_switch || IsLeftOut(gpu, peers))) {
    add(kFewerLinksCode,
        fmt::format("the GPU has {} up, but another of its model has {}", LinksUp(up), most));
  } else if (most == 0 && findings.empty() && lacks(1) && HasConnectedPorts(gpu, peers)) {
    add(kLinkDownCode, "the GPU has no links up, although its ports are connected");
  }
  return findings;
}

bool LinkChecks::IsOnSwitch(const Node& node, const Gpu& gpu) const {
  const auto shows_switch = [&](const Gpu* one) {
    return one->sample.readings[kFabricState] ||
           std::ranges::any_of(histories_.at(one->identity.uuid).most_links, &Link::to_switch);
  };
  const std::vector<Link>& own = histories_.at(gpu.identity.uuid).most_links;
  return shows_switch(&gpu) ||
         (own.empty() && std::ranges::any_of(PeersOf(gpu, node.gpus), shows_switch));
}

int LinkChecks::ExcusedLinks(const Node& node, const Gpu& gpu, int wanted) const {
  const std::vector<Link>& links = histories_.at(gpu.identity.uuid).most_links;
  const bool far_ends_are_known = std::cmp_greater_equal(links.size(), wanted) &&
                                  std::ranges::count(links, "", &Link::remote_pci_address) == 0;
  int excused = 0;
  for (const Gpu& other : node.gpus) {
    const Identity& identity = other.identity;
    const bool could_be_linked =
        &other != &gpu && other.vendor == gpu.vendor &&
        (identity.pci_id.empty() || identity.pci_id == gpu.identity.pci_id);
    const bool has_links_off = !IsUp(other) || AreSettling(node, other);
    if (!could_be_linked || !has_links_off) continue;
    if (!far_ends_are_known || identity.pci_address.empty()) return wanted;
    excused += static_cast<int>(
        std::ranges::count(links, identity.pci_address, &Link::remote_pci_address));
  }
  return excused;
}

}  // namespace gpuward::agent
