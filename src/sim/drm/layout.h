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

/// The processes' descriptors, and the kernel's list of them.
void AddClients(const Card& card, const Folder& proc);

void AddKfd(const State& state, const Folder& root);

}  // namespace gpuward::sim
