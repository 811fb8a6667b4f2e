// Writes the snapshot files in the runtime directory: a full file, and a public file without
// processes or claims. The writes run on their own thread. Call the methods from one thread.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "base/system/worker.h"
#include "model/node.h"

namespace gpuward::agent {

class SnapshotWriter {
 public:
  /// Creates the public directory if necessary. That directory is never removed, because containers
  /// have it mounted.
  static Result<std::unique_ptr<SnapshotWriter>> Open(const std::string& runtime_dir);

  /// Queues the write, replacing any write that has not started. With `owner_only`, other users
  /// cannot read the full file.
  void Write(std::shared_ptr<const Node> node, bool owner_only);

  /// Waits up to a second for the files to be written.
  void Flush();

 private:
  class Files;
  std::shared_ptr<Files> files_;
  Worker worker_;
};

}  // namespace gpuward::agent
