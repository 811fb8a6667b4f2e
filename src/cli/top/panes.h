// Draws the parts of a frame. Each function depends only on the `TopData` and the `ViewState`, and
// changes only the canvas. The comments name the file that defines each group.
#pragma once

#include "cli/top/columns.h"
#include "cli/top/rows.h"
#include "cli/top/top_data.h"

namespace gpuward::cli::top {

// frame.cc
Canvas DrawFrame(const TopData& data, const ViewState& view);
/// Returns the area between the title line and the footer.
Area BodyOf(const ViewState& view);

// node_view.cc
/// How the node page shows its GPUs. It uses the most detailed form that fits: a row for each
/// device, a row for each GPU, or a grid of bars.
struct NodeLayout {
  NodeLayout(const TopData& data, const ViewState& view);

  std::vector<DeviceRow> devices;
  bool folded = false;  ///< Partitions and tiles have no rows.
  int per_line = 0;     ///< The GPUs in each line of the grid, or 0 if there is no grid.
  int max_lines = 0;    ///< How many lines the GPUs may take.
};
void DrawNode(Canvas& canvas, Area area, const TopData& data, const ViewState& view);

// gpu_pane.cc
/// The rows of a table of devices, and how to draw them.
struct GpuTable {
  std::span<const DeviceRow> rows;
  std::string_view cursor = {};
  bool focused = false;
  bool folded = false;
  bool stale = false;
  bool live = true;  ///< False if the rows come from a node's report to the fleet's server.
  DrainStatus drain = {};
};
/// Draws the headings, and a line for each row.
void DrawGpuTable(Canvas& canvas, Area area, const GpuTable& table, const TopData& data,
                  const ViewState& view);
void DrawGpuGrid(Canvas& canvas, Area area, const GpuTable& table, int per_line);

// graph_pane.cc
Colour ColourOf(GraphMetric graph_metric);
/// Draws one device's graph, and returns the value at the top of its scale.
double DrawHistory(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                   const DeviceRow& device, GraphMetric graph_metric);
/// Draws a graph for as many GPUs as fit, always including the selected GPU.
void DrawGraphs(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                std::span<const DeviceRow> devices);
/// Returns text such as "last 5 min".
std::string DescribeSpan(const TopData& data, const ViewState& view);
/// Returns the value, such as "37%", or a word that says why it is missing.
std::string ShowOrWhyNot(const Readings& readings, GraphMetric graph_metric);

// process_pane.cc
void DrawProcesses(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                   std::span<const ProcessRow> rows);

// detail_view.cc
void DrawDetail(Canvas& canvas, Area area, const TopData& data, const ViewState& view);
/// Returns how many lines the detail page's text can be scrolled.
int DetailScrollLimit(const TopData& data, const ViewState& view);

// detail_text.cc
/// A piece of text that starts in column `x`.
struct TextSpan {
  int x;
  std::string text;
  GlyphStyle style = {};
};
using StyledLine = std::vector<TextSpan>;
std::vector<StyledLine> DetailText(const Node& node, const DeviceRow& device, int width);

// fleet_view.cc
void DrawFleet(Canvas& canvas, Area area, const TopData& data, const ViewState& view);

// dialogs.cc
/// Draws the open overlay's box, if that overlay has one.
void DrawDialog(Canvas& canvas, const TopData& data, const ViewState& view);

}  // namespace gpuward::cli::top
