// The parts of a tree, each of which has a source file.
#pragma once

#include "sim/drm/tree.h"

namespace gpuward::sim {

/// One GPU's places in the tree.
struct CardFolders {
  SimState& state;
  SimGpu& gpu;
  TreeFolder root;
  TreeFolder device;
  TreeFolder drm;
};

/// Gives the card's own directory.
TreeFolder AddDrmNodes(const TreeFolder& root, const TreeFolder& device, int card, int render_minor);

void AddAmd(const CardFolders& card);
void AddIntel(const CardFolders& card);

void AddPowerLimit(SimGpu& gpu, const TreeFolder& hwmon, std::string_view name);
/// The names are of the lowest and highest clock in force, and of the lowest that can be.
void AddClockLimits(SimGpu& gpu, const TreeFolder& gt, const std::array<std::string_view, 3>& names);
void AddOverdrive(const CardFolders& card);
void AddAmdReset(const CardFolders& card);
void AddIntelReset(const CardFolders& card);

/// The processes' descriptors, and the kernel's list of them.
void AddClients(const CardFolders& card, const TreeFolder& proc);

void AddKfd(const SimState& state, const TreeFolder& root);

}  // namespace gpuward::sim
