// What each key does to the view.
#pragma once

#include "cli/top/top_data.h"
#include "cli/top/view_state.h"

namespace gpuward::cli::top {

/// A character, or one of these, which lie beyond Unicode.
using Key = char32_t;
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

enum class Effect {
  kNone,
  kQuit,
  kAsk,     ///< A confirmation has opened. No key that was typed before it was seen may answer it.
  kSignal,  ///< The user has confirmed `View::signal` for `View::subject`.
};

Effect Press(Key key, const Scene& scene, View& view);

/// Follows the cursors' rows to where they are now. If a GPU or a node has gone, its neighbour is
/// chosen. If a process has, none is, so that no key meant for it can reach another.
void FollowCursors(const Scene& scene, View& view);

}  // namespace gpuward::cli::top
