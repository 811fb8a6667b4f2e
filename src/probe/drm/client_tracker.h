// Finds one GPU's processes, and measures their memory and engine use from fdinfo. A client is one
// open DRM file, which several descriptors and processes may share. Only the GPU's own thread may
// use this code.
#pragma once

#include <chrono>
#include <expected>
#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"
#include "probe/drm/card.h"
#include "probe/drm/client_list.h"
#include "probe/drm/descriptor_scanner.h"
#include "probe/drm/fdinfo.h"

namespace gpuward::probe::drm {

/// Maps the render minor of each of a GPU's partitions to the partition's UUID.
using PartitionNodes = std::map<int, std::string>;

/// Maps the driver's name for a kind of engine to its utilization, from 0 to 1.
using EngineUse = std::map<std::string, double>;

/// What a GPU's clients did since the previous read.
struct ClientActivity {
  std::vector<Process> processes = {};
  std::expected<EngineUse, Missing> engines = std::unexpected(Missing::kDisabled);
  ScanCoverage coverage = ScanCoverage::kAll;
  bool had_activity = false;  ///< A client has appeared, or has done work, since the previous read.
};

/// Remembers each client's counters between rounds, to compute utilization.
class ClientTracker {
 public:
  ClientTracker(Card card, const std::string& sysroot, DescriptorScanner& scanner)
      : card_(std::move(card)), scanner_(scanner), list_(sysroot, scanner.ProcRoot()) {}

  /// Returns the activity since the previous read. It counts each client once, for the first
  /// process that has it. Pass false for `read_fdinfo` if the GPU must not be woken: on xe, reading
  /// fdinfo wakes the GPU.
  ClientActivity Read(const PartitionNodes& partitions, bool read_fdinfo,
                      std::chrono::nanoseconds now);

 private:
  using Duration = std::chrono::nanoseconds;
  using PidAndFd = std::pair<int, int>;

  /// The result of the last read of a descriptor.
  struct DescriptorState {
    Duration read_at{};
    std::optional<std::uint64_t> client = {};
    bool listed = true;
  };
  struct PreviousTimes {
    Duration read_at;
    std::map<std::string, EngineTime> engines;
  };
  struct RoundTotals;

  ScanResult FindDescriptors(const PartitionNodes& partitions, Duration now);
  /// Adds the descriptor's client to `totals`. Returns nothing if the descriptor has closed.
  std::optional<DescriptorState> ReadDescriptor(const DrmDescriptor& descriptor,
                                                RoundTotals& totals);
  /// Returns nothing if the descriptor has closed, and empty text if fdinfo is skipped or
  /// unreadable.
  std::optional<std::string> ReadFdinfo(const DrmDescriptor& descriptor, RoundTotals& totals) const;
  void Measure(const DrmClient& client, Process& process, RoundTotals& totals) const;
  std::expected<EngineUse, Missing> SumEngineUse(const RoundTotals& totals, ScanCoverage coverage);

  Card card_;
  DescriptorScanner& scanner_;
  ClientList list_;
  std::optional<ScanResult> listed_;
  Duration next_list_{};
  std::map<PidAndFd, DescriptorState> known_;
  std::map<std::uint64_t, PreviousTimes> previous_times_;  // The key is the client's ID.
  EngineUse idle_engines_;  // This holds 0 for each kind of engine that any client has named.
};

}  // namespace gpuward::probe::drm
