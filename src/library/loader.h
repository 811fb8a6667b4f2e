// Finds the agent's snapshot file and loads it. Any thread may call `LoadView`.
#pragma once

#include "library/snapshot_view.h"

namespace gpuward::library {

/// Says where to look for the agent's files and what to load. A directory that is not set is null.
struct LoadOptions {
  const char* runtime_dir = nullptr;    ///< If this is set, no other directory is searched.
  const char* session_dir = nullptr;    ///< XDG_RUNTIME_DIR.
  const char* temporary_dir = nullptr;  ///< TMPDIR.
  bool with_processes = false;
  ProcessEnvironment environment = {};
};

/// Returns a new view, which the caller must free, or null if memory has run out. It leaves no
/// descriptor open.
SnapshotView* LoadView(const LoadOptions& options);

}  // namespace gpuward::library
