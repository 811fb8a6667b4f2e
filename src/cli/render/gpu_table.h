// Renders the table of GPUs and processes that `gpuward list` prints, and the labels that other
// views share with it.
#pragma once

#include <span>
#include <string>

#include "cli/render/terminal.h"
#include "model/holder_text.h"
#include "model/node.h"

namespace gpuward::cli {

/// Returns a line with the node's name and drivers, which also says whether the node is simulated.
std::string NodeHeading(const Node& node, const Terminal& terminal);

/// Says why the node is drained and how to resume it. Returns an empty string if it is in service.
std::string DrainNote(const Node& node, const Terminal& terminal);

/// If the terminal is too short, this leaves out processes, then partitions, then healthy GPUs. If
/// `metrics` is not empty, it replaces the default columns of readings.
std::string RenderGpuList(const Node& node, const Terminal& terminal,
                          std::span<const Metric> metrics = {});

TextStyle StyleOf(Health health);

/// Returns the device that the process runs on, such as "2" or "2 MIG 3".
std::string ShowDeviceOf(const Gpu& gpu, const Process& process);

/// Whether the GPU has no edge sensor, so that its hotspot temperature is shown instead.
bool HasOnlyHotspot(const Readings& readings);

/// Returns "-" for a GPU that has vanished.
std::string ShowIndex(const Gpu& gpu);

}  // namespace gpuward::cli
