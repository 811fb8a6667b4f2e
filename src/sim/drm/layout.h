// The functions that each add one group of files to a simulated tree.
#pragma once

#include "sim/drm/tree.h"

namespace gpuward::sim {

/// One GPU, with its directories in the tree.
struct CardFolders {
  SimState& state;
  SimGpu& gpu;
  TreeFolder root;
  TreeFolder device;
  TreeFolder drm;
};

/// Adds the card and render nodes, and returns the card's DRM directory.
TreeFolder AddDrmNodes(const TreeFolder& root, const TreeFolder& device, int card,
                       int render_minor);

void AddAmd(const CardFolders& card);
void AddIntel(const CardFolders& card);

void AddPowerLimit(SimGpu& gpu, const TreeFolder& hwmon, std::string_view name);
/// `names` are the files of the current minimum clock, the current maximum clock and the lowest
/// possible clock.
void AddClockLimits(SimGpu& gpu, const TreeFolder& gt,
                    const std::array<std::string_view, 3>& names);
void AddOverdrive(const CardFolders& card);
void AddAmdReset(const CardFolders& card);
void AddIntelReset(const CardFolders& card);

/// Adds the processes' descriptors, and the kernel's list of clients.
void AddClients(const CardFolders& card, const TreeFolder& proc);

void AddKfd(const SimState& state, const TreeFolder& root);

}  // namespace gpuward::sim
