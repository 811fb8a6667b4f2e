// Applies key presses to the `ViewState`. These functions do no I/O.
#pragma once

#include "cli/top/top_data.h"
#include "cli/top/view_state.h"

namespace gpuward::cli::top {

/// A Unicode character, or a `SpecialKey`, whose values lie beyond Unicode.
using KeyCode = char32_t;
enum SpecialKey : char32_t {
  kUp = 0x110000,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kEnter,
  kEscape,
  kBackspace,
};

/// What the event loop has to do after a key.
enum class KeyEffect {
  kNone,
  kQuit,
  /// A confirmation has opened. Keys that were typed before it appeared must be discarded.
  kConfirm,
  kSignal,  ///< The user has confirmed sending `ViewState::signal` to the dialog's process.
};

KeyEffect HandleKey(KeyCode key, const TopData& data, ViewState& view);

/// Moves each cursor to its row's current position. If a GPU or a node has gone, its neighbour is
/// selected. If a process has gone, nothing is selected, so that a key meant for that process
/// cannot reach another.
void UpdateCursors(const TopData& data, ViewState& view);

}  // namespace gpuward::cli::top
