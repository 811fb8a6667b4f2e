// The lists, filtered and in order. Rows point into the scene.
#pragma once

#include <string>
#include <vector>

#include "cli/top/view_state.h"
#include "model/fleet.h"

namespace gpuward::cli::top {

/// A GPU, or one of its partitions or tiles.
struct DeviceRow {
  bool IsGpu() const { return partition == nullptr && tile < 0; }
  const Readings& Values() const;
  /// The UUID, where there is one.
  std::string Id() const;
  /// "H100 PCIe", "MIG 3 2g.20gb", "tile 1". A GPU's loses its brand to fit the width.
  std::string Name(int width = INT32_MAX) const;

  const Gpu* gpu;
  const Partition* partition = nullptr;
  int tile = -1;
};

struct ProcessRow {
  std::string Id() const;
  /// "2", "2 MIG 3".
  std::string Place() const;

  const Gpu* gpu;
  const Process* process;
};

struct NodeRow {
  std::string Id() const { return node->name; }

  const NodeView* node;
};

/// With `parts`, each GPU is followed by its partitions and tiles.
std::vector<DeviceRow> DeviceRows(std::span<const Gpu> gpus, const Listing& listing, bool parts);
std::vector<ProcessRow> ProcessRows(const Node& node, const Listing& listing);
std::vector<NodeRow> NodeRows(std::span<const NodeView> nodes, const Listing& listing);

/// Null if the row has gone.
template <typename Row>
const Row* Chosen(const std::vector<Row>& rows, const Listing& listing) {
  for (const Row& row : rows) {
    if (row.Id() == listing.cursor) return &row;
  }
  return nullptr;
}

/// "by memory, reversed, matching ada".
std::string DescribeListing(const Listing& listing, std::span<const std::string_view> instructions);

/// "slurm 42, container 0123456789ab". Empty if it has none.
std::string OwnersOf(const Process& process);

/// Over the GPUs that the node has reported: a mean for the utilization, and otherwise a sum.
std::optional<double> TotalOf(const NodeView& node, Metric metric);

}  // namespace gpuward::cli::top
