// Notices that a file has changed, even where it is replaced through links, as a ConfigMap's are.
#pragma once

#include <string>

#include "base/system/file.h"

namespace gpuward::config {

class FileWatch {
 public:
  /// Make it before reading the file.
  explicit FileWatch(std::string path)
      : path_(std::move(path)), seen_(StampOf(path_)), told_(seen_) {}

  /// True once after a change, when the file has stood still since the call before: an editor may
  /// be halfway through writing it.
  bool HasNews() {
    const FileStamp before = std::exchange(seen_, StampOf(path_));
    return before == seen_ && std::exchange(told_, seen_) != seen_;
  }

 private:
  std::string path_;
  FileStamp seen_;
  FileStamp told_;
};

}  // namespace gpuward::config
