// The one screen that bare `gpuward` shows.
#pragma once

#include <span>
#include <string>

#include "cli/render/terminal.h"
#include "model/node.h"

namespace gpuward::cli {

/// The node's name and drivers, and a banner if it is simulated.
std::string Heading(const Node& node, const Terminal& terminal);

/// Where the terminal is too short, processes, then partitions, then sound GPUs are left out.
/// `metrics`, if there are any, replace the usual columns of readings.
std::string Screen(const Node& node, const Terminal& terminal,
                   std::span<const Metric> metrics = {});

Tint TintOf(Health health);

/// "slurm 42", "pod ml/train-0".
std::string ShowOwner(const Owner& owner);

/// Whether the hottest spot has to stand in for an edge sensor.
bool HasOnlyHotspot(const Readings& readings);

/// A GPU's name without the vendor, or the code name that pci.ids puts first, as in "DG2 [Arc
/// A380]".
std::string ShortName(std::string_view name);
/// As in "MIG 3".
std::string ShortName(std::string_view partition_uuid, int gpu_instance);

/// "-" for a GPU that has vanished.
std::string ShowIndex(const Gpu& gpu);

}  // namespace gpuward::cli
