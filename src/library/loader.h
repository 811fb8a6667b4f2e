// Finds the agent's files, and makes a view of them.
#pragma once

#include "library/view.h"

namespace gpuward::library {

/// Text that is not given is null.
struct Search {
  const char* runtime_dir = nullptr;  ///< If this is given, no other place is tried.
  const char* session_dir = nullptr;  ///< XDG_RUNTIME_DIR.
  const char* temporary_dir = nullptr;
  bool with_processes = false;
  Surroundings surroundings = {};
};

/// Leaves no descriptor open. Null if memory has run out.
View* Load(const Search& search);

}  // namespace gpuward::library
