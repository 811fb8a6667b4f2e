// Reads and writes /etc/ld.so.cache, in which glibc's loader looks up libraries by name.
//
// The hook does not run ldconfig for this, because ldconfig would parse every library of an
// untrusted image as the host's root. Also, some hosts have no ldconfig.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::kube::cdi {

/// The path of each library, by the name under which programs ask for it.
using LibraryPaths = std::map<std::string, std::string>;

/// Returns the cache with these libraries in place of any that have the same name and architecture.
/// `cache` is empty for an image that has none.
Result<std::string> AddToLdCache(std::string_view cache, const LibraryPaths& libraries);

}  // namespace gpuward::kube::cdi
