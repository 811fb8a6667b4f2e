#include "cli/top/rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/render/gpu_table.h"
#include "cli/top/node_filter.h"
#include "control/node_text.h"
#include "model/model_name.h"

namespace gpuward::cli::top {
namespace {

/// The smallest key comes first. NaN comes last, even if the list is reversed.
using SortKey = std::pair<double, std::string>;

SortKey Descending(std::optional<double> value) { return {-value.value_or(NAN), ""}; }
SortKey ByText(std::string_view text) { return {text.empty() ? NAN : 0, Lower(text)}; }

bool MatchesFilter(const std::string& filter, const std::string& text) {
  const std::string lower = Lower(text);
  return std::ranges::all_of(Split(filter, ' '),
                             [&](std::string_view word) { return lower.contains(Lower(word)); });
}

template <typename Row, typename Text, typename KeyFunction>
void FilterAndSort(std::vector<Row>& rows, const ListState& list, Text text, KeyFunction key) {
  struct KeyedRow {
    SortKey key;
    std::size_t place;  // Rows with equal keys keep their order.
    Row row;
  };
  std::vector<KeyedRow> keyed;
  keyed.reserve(rows.size());
  for (const Row& row : rows) {
    if (list.filter.empty() || MatchesFilter(list.filter, text(row)))
      keyed.push_back({key(row), keyed.size(), row});
  }
  const auto before = [&](const KeyedRow& a, const KeyedRow& b) {
    const bool a_missing = std::isnan(a.key.first);
    if (a_missing != std::isnan(b.key.first)) return !a_missing;
    if (a_missing || a.key == b.key) return a.place < b.place;
    return (a.key < b.key) != list.reversed;
  };
  if (!std::ranges::is_sorted(keyed, before)) std::ranges::sort(keyed, before);
  rows.clear();
  for (const KeyedRow& one : keyed) rows.push_back(one.row);
}

SortKey SortKeyOf(const Gpu& gpu, GpuOrder order) {
  const auto by = [&](GraphMetric graph_metric) {
    return Descending(ReadingOf(gpu.sample.readings, graph_metric).value_or(NAN));
  };
  switch (order) {
    case GpuOrder::kUtilization:
      return by(GraphMetric::kUtilization);
    case GpuOrder::kMemory:
      return by(GraphMetric::kMemory);
    case GpuOrder::kPower:
      return by(GraphMetric::kPower);
    case GpuOrder::kTemperature:
      return by(GraphMetric::kTemperature);
    case GpuOrder::kHealth:
      return Descending(static_cast<int>(gpu.health));
    default:
      return {gpu.index ? static_cast<double>(*gpu.index) : NAN, ""};
  }
}

SortKey SortKeyOf(const ProcessRow& row, ProcessOrder order, std::chrono::nanoseconds now) {
  const Process& process = *row.process;
  switch (order) {
    case ProcessOrder::kMemory:
      return Descending(process.memory_used_bytes);
    case ProcessOrder::kUtilization:
      return Descending(process.utilization_ratio);
    case ProcessOrder::kPid:
      return {process.pid, ""};
    case ProcessOrder::kUser:
      return ByText(process.user);
    case ProcessOrder::kOwner:
      return ByText(OwnersOf(process));
    case ProcessOrder::kName:
      return ByText(process.name);
    case ProcessOrder::kIdle:
      return Descending(
          IdleTimeOf(row).transform([](IdleTime idle) { return Seconds(idle.duration); }));
    case ProcessOrder::kCpu:
      return Descending(process.cpu_cores);
    case ProcessOrder::kAge:
      return Descending(AgeOf(process, now).transform(Seconds));
    default:
      return SortKeyOf(*row.gpu, GpuOrder::kIndex);
  }
}

SortKey SortKeyOf(const NodeView& node, NodeOrder order, const std::string& filter) {
  switch (order) {
    case NodeOrder::kHealth:
      return Descending(node.health ? static_cast<double>(*node.health)
                                    : kEnumNames<Health>.size());
    case NodeOrder::kUtilization:
      return Descending(TotalOf(node, Metric::kUtilization));
    case NodeOrder::kFree:
      return Descending(node.IsConnected() ? static_cast<double>(CountGpus(node, filter).free)
                                           : NAN);
    case NodeOrder::kPower:
      return Descending(TotalOf(node, Metric::kPower));
    default:
      return ByText(node.name);
  }
}

}  // namespace

const Readings& DeviceRow::Values() const {
  return tile < 0 ? CurrentReadings() : gpu->sample.tiles[tile].readings;
}

std::string DeviceRow::Id() const { return tile < 0 ? Uuid() : TileId(*gpu, tile); }

std::string DeviceRow::Name(int width) const {
  if (partition)
    return PartitionName(partition->uuid, partition->gpu_instance) + " " + partition->profile;
  if (tile >= 0) return fmt::format("tile {}", tile);
  std::string name = ShortModelName(gpu->identity.name);
  for (const std::string_view brand : {"Instinct ", "Radeon ", "GeForce ", "Tesla "}) {
    if (name.starts_with(brand) && WidthOf(name) > width) name.erase(0, brand.size());
  }
  return name;
}

std::string ProcessRow::Id() const {
  return fmt::format("{} {} {} {}", process->pid, process->started_at.count(), gpu->identity.uuid,
                     process->partition_uuid);
}

std::vector<DeviceRow> DeviceRows(std::span<const Gpu> gpus, const DrainStatus& drain,
                                  const ListState& list, bool parts) {
  std::vector<DeviceRow> whole;
  for (const Gpu& gpu : gpus) whole.push_back({{&gpu}});
  const auto text = [&](const DeviceRow& row) {
    const Gpu& gpu = *row.gpu;
    return fmt::format("{} {} {} {}", gpu.identity.name, EnumName(gpu.vendor), EnumName(gpu.health),
                       StateOf(gpu.allocation, drain));
  };
  FilterAndSort(whole, list, text, [&](const DeviceRow& row) {
    return SortKeyOf(*row.gpu, static_cast<GpuOrder>(list.order));
  });
  if (!parts) return whole;
  std::vector<DeviceRow> rows;
  for (const DeviceRow& row : whole) {
    rows.push_back(row);
    for (const Partition& partition : row.gpu->sample.partitions)
      rows.push_back({{row.gpu, &partition}});
    for (int tile = 0; tile < std::ssize(row.gpu->sample.tiles); ++tile)
      rows.push_back({{row.gpu}, tile});
  }
  return rows;
}

std::vector<ProcessRow> ProcessRows(const Node& node, const CommandLines& lines,
                                    const ListState& list) {
  std::vector<ProcessRow> rows;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) rows.push_back({{&gpu, &process}});
  }
  const auto text = [&](const ProcessRow& row) {
    const Process& process = *row.process;
    return fmt::format("{} {} {} {} {}", process.pid, process.user, OwnersOf(process), process.name,
                       ShowCommand(process, lines));
  };
  FilterAndSort(rows, list, text, [&](const ProcessRow& row) {
    return SortKeyOf(row, static_cast<ProcessOrder>(list.order), node.taken_at);
  });
  return rows;
}

std::vector<FleetRow> FleetRows(std::span<const NodeView> nodes, const ListState& list) {
  std::vector<FleetRow> rows;
  for (const NodeView& node : nodes) rows.push_back({&node});
  const auto text = [](const FleetRow& row) { return SearchTextOf(*row.node); };
  FilterAndSort(rows, list, text, [&](const FleetRow& row) {
    return SortKeyOf(*row.node, static_cast<NodeOrder>(list.order), list.filter);
  });
  return rows;
}

std::string DescribeListState(const ListState& list,
                              std::span<const std::string_view> order_names) {
  return fmt::format("by {}{}{}", order_names[list.order], list.reversed ? ", reversed" : "",
                     list.filter.empty() ? "" : ", matching " + Quoted(list.filter));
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
