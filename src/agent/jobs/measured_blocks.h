// Diagnoses the blocks of code that the Python package's measure() times. A block is like a job
// that is neither stored nor listed. Call all methods on the event loop.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "agent/jobs/analysis_with_host_readings.h"
#include "base/error.h"

namespace gpuward::agent {

class MeasuredBlocks {
 public:
  static constexpr std::size_t kMaxBlocks = 256;
  static constexpr std::size_t kMaxBlocksOfUser = 64;
  /// A block is dropped if its program has not renewed it for this long.
  static constexpr std::chrono::minutes kLease{10};

  struct Request {
    std::uint32_t uid = 0;
    std::string key;                        ///< Identifies the block among its user's blocks.
    std::vector<std::string> devices = {};  ///< The UUIDs of GPUs and partitions.
    std::optional<std::uint32_t> pid = {};  ///< The program's PID, if it means the same here.
    /// Whether the block is all the work on the devices, or only that of the program and its
    /// descendants.
    bool whole_devices = true;
  };

  /// `context` must outlive this object.
  explicit MeasuredBlocks(AnalysisContext& context) : context_(context) {}

  /// Starts the block at the time of `node`, or renews it if it has started already. At a limit,
  /// the user's block that was renewed longest ago makes room, because its program may have been
  /// killed.
  Result<> StartOrRenew(Request request, const Node& node);

  /// Returns an empty summary if the block is unknown.
  UsageSummary End(std::uint32_t uid, const std::string& key);

  void Add(const Node& node, std::span<const DeviceInterval> intervals);
  void Evaluate();

 private:
  struct Block {
    Request request;
    std::chrono::nanoseconds started_at;
    std::chrono::nanoseconds renewed_at;
    AnalysisWithHostReadings analysis;
    UsageSummary summary = {};
    std::vector<std::uint32_t> family = {};  // The PIDs at the last evaluation, in ascending order.
  };

  std::list<Block>::iterator Find(std::uint32_t uid, const std::string& key);

  AnalysisContext& context_;
  std::list<Block> blocks_;  // The block that was renewed last comes last.
};

}  // namespace gpuward::agent
