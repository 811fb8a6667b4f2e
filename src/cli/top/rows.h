// The rows of `top`'s lists, filtered and sorted. Rows point into the `TopData`, and are valid
// until that data changes.
#pragma once

#include <string>
#include <vector>

#include "cli/render/processes.h"
#include "cli/top/view_state.h"
#include "model/device_ref.h"
#include "model/fleet.h"
#include "model/process_list.h"

namespace gpuward::cli::top {

/// A GPU, or one of its partitions or tiles.
struct DeviceRow : DeviceRef {
  bool IsGpu() const { return partition == nullptr && tile < 0; }
  const Readings& Values() const;
  /// Returns the UUID, or a tile's `TileId`.
  std::string Id() const;
  /// Returns a name such as "H100 PCIe", "MIG 3 2g.20gb" or "tile 1". A GPU's brand is dropped if
  /// the name is wider than `width`.
  std::string Name(int width = INT32_MAX) const;

  int tile = -1;  ///< The tile's index, or -1 if the row is not a tile.
};

struct ProcessRow : ProcessOnGpu {
  std::string Id() const;
};

/// One node of the fleet.
struct FleetRow {
  std::string Id() const { return node->name; }

  const NodeView* node;
};

/// With `parts`, each GPU is followed by its partitions and tiles.
std::vector<DeviceRow> DeviceRows(std::span<const Gpu> gpus, const DrainStatus& drain,
                                  const ListState& list, bool parts);
std::vector<ProcessRow> ProcessRows(const Node& node, const CommandLines& lines,
                                    const ListState& list);
std::vector<FleetRow> FleetRows(std::span<const NodeView> nodes, const ListState& list);

/// Returns the row under the cursor, or null if that row has gone.
template <typename Row>
const Row* SelectedRow(const std::vector<Row>& rows, const ListState& list) {
  for (const Row& row : rows) {
    if (row.Id() == list.cursor) return &row;
  }
  return nullptr;
}

/// Returns text such as "by memory, reversed, matching ada".
std::string DescribeListState(const ListState& list, std::span<const std::string_view> order_names);

/// Returns the mean utilization of the node's reported GPUs, or the sum of any other metric.
std::optional<double> TotalOf(const NodeView& node, Metric metric);

}  // namespace gpuward::cli::top
