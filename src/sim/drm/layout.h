// The parts of a tree, each of which has a source file.
#pragma once

#include "sim/drm/tree.h"

namespace gpuward::sim {

/// One GPU's places in the tree.
struct Card {
  State& state;
  Gpu& gpu;
  Folder root;
  Folder device;
  Folder drm;
};

/// Gives the card's own directory.
Folder AddDrmNodes(const Folder& root, const Folder& device, int card, int render_minor);

void AddAmd(const Card& card);
void AddIntel(const Card& card);

void AddPowerLimit(Gpu& gpu, const Folder& hwmon, std::string_view name);
/// The names are of the lowest and highest clock in force, and of the lowest that can be.
void AddClockLimits(Gpu& gpu, const Folder& gt, const std::array<std::string_view, 3>& names);
void AddOverdrive(const Card& card);
void AddReset(const Card& card);

/// The processes' descriptors, and the kernel's list of them.
void AddClients(const Card& card, const Folder& proc);

void AddKfd(const State& state, const Folder& root);

}  // namespace gpuward::sim
