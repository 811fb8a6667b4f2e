#include "cli/top/rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text/strings.h"
#include "cli/render/gpu_table.h"

namespace gpuward::cli::top {
namespace {

/// The least comes first. NaN comes last, whichever way the list runs.
using Rank = std::pair<double, std::string>;

Rank MostFirst(std::optional<double> value) { return {-value.value_or(NAN), ""}; }
Rank ByText(std::string_view text) { return {text.empty() ? NAN : 0, Lower(text)}; }

bool Admits(const std::string& filter, const std::string& text) {
  const std::string lower = Lower(text);
  return std::ranges::all_of(Split(filter, ' '),
                             [&](std::string_view word) { return lower.contains(Lower(word)); });
}

template <typename Row, typename Text, typename Ranker>
void Arrange(std::vector<Row>& rows, const Listing& listing, Text text, Ranker rank) {
  struct Ranked {
    Rank rank;
    std::size_t place;  // Equals keep their order.
    Row row;
  };
  std::vector<Ranked> ranked;
  ranked.reserve(rows.size());
  for (const Row& row : rows) {
    if (listing.filter.empty() || Admits(listing.filter, text(row)))
      ranked.push_back({rank(row), ranked.size(), row});
  }
  const auto before = [&](const Ranked& a, const Ranked& b) {
    const bool a_missing = std::isnan(a.rank.first);
    if (a_missing != std::isnan(b.rank.first)) return !a_missing;
    if (a_missing || a.rank == b.rank) return a.place < b.place;
    return (a.rank < b.rank) != listing.reversed;
  };
  if (!std::ranges::is_sorted(ranked, before)) std::ranges::sort(ranked, before);
  rows.clear();
  for (const Ranked& one : ranked) rows.push_back(one.row);
}

Rank RankOf(const Gpu& gpu, GpuOrder order) {
  const auto by = [&](Graphed graphed) {
    return MostFirst(ReadingOf(gpu.sample.readings, graphed).value_or(NAN));
  };
  switch (order) {
    case GpuOrder::kUtilization:
      return by(Graphed::kUtilization);
    case GpuOrder::kMemory:
      return by(Graphed::kMemory);
    case GpuOrder::kPower:
      return by(Graphed::kPower);
    case GpuOrder::kTemperature:
      return by(Graphed::kTemperature);
    case GpuOrder::kHealth:
      return MostFirst(static_cast<int>(gpu.health));
    default:
      return {gpu.index ? static_cast<double>(*gpu.index) : NAN, ""};
  }
}

Rank RankOf(const ProcessRow& row, ProcessOrder order) {
  const Process& process = *row.process;
  switch (order) {
    case ProcessOrder::kMemory:
      return MostFirst(process.memory_used_bytes);
    case ProcessOrder::kUtilization:
      return MostFirst(process.utilization_ratio);
    case ProcessOrder::kPid:
      return {process.pid, ""};
    case ProcessOrder::kUser:
      return ByText(process.user);
    case ProcessOrder::kOwner:
      return ByText(OwnersOf(process));
    case ProcessOrder::kName:
      return ByText(process.name);
    default:
      return RankOf(*row.gpu, GpuOrder::kIndex);
  }
}

Rank RankOf(const NodeView& node, NodeOrder order) {
  switch (order) {
    case NodeOrder::kHealth:
      return MostFirst(node.health ? static_cast<double>(*node.health) : kWords<Health>.size());
    case NodeOrder::kUtilization:
      return MostFirst(TotalOf(node, Metric::kUtilization));
    case NodeOrder::kFree:
      return MostFirst(node.IsConnected() ? static_cast<double>(node.free) : NAN);
    case NodeOrder::kPower:
      return MostFirst(TotalOf(node, Metric::kPower));
    default:
      return ByText(node.name);
  }
}

}  // namespace

const Readings& DeviceRow::Values() const {
  if (partition) return partition->readings;
  return tile < 0 ? gpu->sample.readings : gpu->sample.tiles[tile].readings;
}

std::string DeviceRow::Id() const {
  if (partition) return partition->uuid;
  return tile < 0 ? gpu->identity.uuid : TileId(*gpu, tile);
}

std::string DeviceRow::Name(int width) const {
  if (partition)
    return ShortName(partition->uuid, partition->gpu_instance) + " " + partition->profile;
  if (tile >= 0) return fmt::format("tile {}", tile);
  std::string name = ShortName(gpu->identity.name);
  for (const std::string_view brand : {"Instinct ", "Radeon ", "GeForce ", "Tesla "}) {
    if (name.starts_with(brand) && WidthOf(name) > width) name.erase(0, brand.size());
  }
  return name;
}

std::string ProcessRow::Id() const {
  return fmt::format("{} {} {} {}", process->pid, process->started_at.count(), gpu->identity.uuid,
                     process->partition_uuid);
}

std::string ProcessRow::Place() const {
  const auto& partitions = gpu->sample.partitions;
  const auto on = std::ranges::find(partitions, process->partition_uuid, &Partition::uuid);
  return ShowIndex(*gpu) +
         (on == partitions.end() ? "" : " " + ShortName(on->uuid, on->gpu_instance));
}

std::vector<DeviceRow> DeviceRows(std::span<const Gpu> gpus, const Listing& listing, bool parts) {
  std::vector<DeviceRow> whole;
  for (const Gpu& gpu : gpus) whole.push_back({&gpu});
  const auto text = [](const DeviceRow& row) {
    const Gpu& gpu = *row.gpu;
    return fmt::format("{} {} {} {}", gpu.identity.name, Word(gpu.vendor), Word(gpu.health),
                       Word(gpu.allocation));
  };
  Arrange(whole, listing, text, [&](const DeviceRow& row) {
    return RankOf(*row.gpu, static_cast<GpuOrder>(listing.order));
  });
  if (!parts) return whole;
  std::vector<DeviceRow> rows;
  for (const DeviceRow& row : whole) {
    rows.push_back(row);
    for (const Partition& partition : row.gpu->sample.partitions)
      rows.push_back({row.gpu, &partition});
    for (int tile = 0; tile < std::ssize(row.gpu->sample.tiles); ++tile)
      rows.push_back({row.gpu, nullptr, tile});
  }
  return rows;
}

std::vector<ProcessRow> ProcessRows(const Node& node, const Listing& listing) {
  std::vector<ProcessRow> rows;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) rows.push_back({&gpu, &process});
  }
  const auto text = [](const ProcessRow& row) {
    const Process& process = *row.process;
    return fmt::format("{} {} {} {}", process.pid, process.user, OwnersOf(process), process.name);
  };
  Arrange(rows, listing, text, [&](const ProcessRow& row) {
    return RankOf(row, static_cast<ProcessOrder>(listing.order));
  });
  return rows;
}

std::vector<NodeRow> NodeRows(std::span<const NodeView> nodes, const Listing& listing) {
  std::vector<NodeRow> rows;
  for (const NodeView& node : nodes) rows.push_back({&node});
  const auto text = [](const NodeRow& row) {
    const NodeView& node = *row.node;
    return fmt::format("{} {} {} {} {} {}", node.name, Word(node.state),
                       node.health ? Word(*node.health) : "", node.model, node.reason,
                       node.trouble);
  };
  Arrange(rows, listing, text, [&](const NodeRow& row) {
    return RankOf(*row.node, static_cast<NodeOrder>(listing.order));
  });
  return rows;
}

std::string DescribeListing(const Listing& listing,
                            std::span<const std::string_view> instructions) {
  return fmt::format("by {}{}{}", instructions[listing.order], listing.reversed ? ", reversed" : "",
                     listing.filter.empty() ? "" : ", matching " + Quoted(listing.filter));
}

std::string OwnersOf(const Process& process) {
  std::string text;
  for (const Owner& owner : process.owners) text += (text.empty() ? "" : ", ") + ShowOwner(owner);
  return text;
}

std::optional<double> TotalOf(const NodeView& node, Metric metric) {
  double sum = 0;
  int count = 0;
  for (const GpuSummary& gpu : node.summary.gpus) {
    const std::optional<double> value = gpu[metric];
    sum += value.value_or(0);
    count += value ? 1 : 0;
  }
  if (count == 0 || !node.IsConnected()) return std::nullopt;
  return metric == Metric::kUtilization ? sum / count : sum;
}

}  // namespace gpuward::cli::top
