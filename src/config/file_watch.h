// Polls a file for changes. It also notices a file that is replaced through symbolic links, as the
// files of a Kubernetes ConfigMap are.
#pragma once

#include <string>

#include "base/system/file.h"

namespace gpuward::config {

class FileWatch {
 public:
  /// Create the watch before reading the file, so that no change is missed.
  explicit FileWatch(std::string path)
      : path_(std::move(path)), seen_(ReadFileStamp(path_)), reported_(seen_) {}

  /// Returns true once for each change. It waits until the file is the same in two calls in a row,
  /// because an editor may be halfway through writing it.
  bool HasChanged() {
    const FileStamp before = std::exchange(seen_, ReadFileStamp(path_));
    return before == seen_ && std::exchange(reported_, seen_) != seen_;
  }

 private:
  std::string path_;
  FileStamp seen_;
  FileStamp reported_;
};

}  // namespace gpuward::config
