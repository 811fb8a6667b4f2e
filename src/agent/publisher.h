// Writes the snapshot files.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "base/system/worker.h"
#include "model/node.h"

namespace gpuward::agent {

class Publisher {
 public:
  /// Makes the public directory if need be. It is never removed: containers have it mounted.
  static Result<std::unique_ptr<Publisher>> Open(const std::string& runtime_dir);

  /// Returns at once. With `owner_only`, other users cannot read the file that has the processes.
  void Publish(std::shared_ptr<const Node> node, bool owner_only);

  /// Waits a moment for the files to be written.
  void Flush();

 private:
  class Files;
  std::shared_ptr<Files> files_;
  Worker worker_;
};

}  // namespace gpuward::agent
