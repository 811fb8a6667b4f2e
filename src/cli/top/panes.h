// The parts of a frame. Each is a pure function of the scene and the view.
#pragma once

#include "cli/top/columns.h"
#include "cli/top/rows.h"
#include "cli/top/top_data.h"

namespace gpuward::cli::top {

// frame.cc
Canvas DrawFrame(const Scene& scene, const View& view);
/// All but the first line and the last.
Area BodyOf(const View& view);

// node_view.cc
/// How the GPUs are shown: the fullest form that fits.
struct NodeLayout {
  NodeLayout(const Scene& scene, const View& view);

  std::vector<DeviceRow> devices;
  bool folded = false;  ///< Partitions and tiles have no rows.
  int across = 0;       ///< If the GPUs are a grid of bars, how many are in a line of it.
  int room = 0;         ///< The most lines that they may take.
};
void DrawNode(Canvas& canvas, Area area, const Scene& scene, const View& view);

// gpu_pane.cc
struct GpuTable {
  std::span<const DeviceRow> rows;
  std::string_view cursor = {};
  bool focused = false;
  bool folded = false;
  bool stale = false;
  bool live = true;  ///< They are of the scene's node, and not of a report to the server.
};
/// The headings, and a line for each row.
void DrawGpuTable(Canvas& canvas, Area area, const GpuTable& table, const Scene& scene,
                  const View& view);
void DrawGpuGrid(Canvas& canvas, Area area, const GpuTable& table, int across);

// graph_pane.cc
Colour ColourOf(Graphed graphed);
/// Gives the value at its top.
double DrawHistory(Canvas& canvas, Area area, const Scene& scene, const View& view,
                   const DeviceRow& device, Graphed graphed);
/// A graph for each of as many GPUs as fit, the chosen one among them.
void DrawGraphs(Canvas& canvas, Area area, const Scene& scene, const View& view,
                std::span<const DeviceRow> devices);
/// "last 5 min".
std::string DescribeSpan(const Scene& scene, const View& view);
/// "37%", or a word for why there is none.
std::string ShowOrWhyNot(const Readings& readings, Graphed graphed);

// process_pane.cc
void DrawProcesses(Canvas& canvas, Area area, const Scene& scene, const View& view,
                   std::span<const ProcessRow> rows);

// detail_view.cc
void DrawDetail(Canvas& canvas, Area area, const Scene& scene, const View& view);
/// How far its text can be scrolled.
int DetailScrollLimit(const Scene& scene, const View& view);

// detail_text.cc
struct Phrase {
  int x;
  std::string text;
  Style style = {};
};
using Line = std::vector<Phrase>;
std::vector<Line> DetailText(const Node& node, const DeviceRow& device, int width);

// fleet_view.cc
void DrawFleet(Canvas& canvas, Area area, const Scene& scene, const View& view);

// dialogs.cc
/// The overlay, if it is one that has a box.
void DrawDialog(Canvas& canvas, const Scene& scene, const View& view);

}  // namespace gpuward::cli::top
