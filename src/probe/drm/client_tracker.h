// One GPU's processes, and how busy they keep it, from fdinfo. For use on that GPU's thread.
#pragma once

#include <chrono>
#include <expected>
#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"
#include "probe/drm/card.h"
#include "probe/drm/client_list.h"
#include "probe/drm/fdinfo.h"
#include "probe/drm/descriptor_scanner.h"

namespace gpuward::probe::drm {

/// The render minors of a GPU's partitions, each with the partition's UUID.
using PartitionNodes = std::map<int, std::string>;

/// From 0 to 1, by the driver's name for a kind of engine.
using EngineUse = std::map<std::string, double>;

struct ClientActivity {
  std::vector<Process> processes = {};
  std::expected<EngineUse, Missing> engines = std::unexpected(Missing::kDisabled);
  ScanCoverage coverage = ScanCoverage::kAll;
  bool had_activity = false;  ///< A client has come, or has done work, since the last time.
};

class ClientTracker {
 public:
  ClientTracker(Card card, const std::string& sysroot, DescriptorScanner& scanner)
      : card_(std::move(card)), scanner_(scanner), list_(sysroot, scanner.ProcRoot()) {}

  /// A client counts once, for the first process that has it, however many descriptors and
  /// processes share it. Without `read_fdinfo` no fdinfo is read: on xe that would wake the GPU.
  ClientActivity Read(const PartitionNodes& partitions, bool read_fdinfo, std::chrono::nanoseconds now);

 private:
  using Duration = std::chrono::nanoseconds;
  using PidAndFd = std::pair<int, int>;  // A PID and a descriptor.

  /// What a descriptor was when it was last read.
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
  /// None if the descriptor has closed.
  std::optional<DescriptorState> ReadDescriptor(const DrmDescriptor& descriptor, RoundTotals& totals);
  /// Likewise. Empty if it may not or cannot be read.
  std::optional<std::string> ReadFdinfo(const DrmDescriptor& descriptor, RoundTotals& totals) const;
  void Measure(const DrmClient& client, Process& process, RoundTotals& totals) const;
  std::expected<EngineUse, Missing> SumEngineUse(const RoundTotals& totals, ScanCoverage coverage);

  Card card_;
  DescriptorScanner& scanner_;
  ClientList list_;
  std::optional<ScanResult> listed_;
  Duration next_list_{};
  std::map<PidAndFd, DescriptorState> known_;
  std::map<std::uint64_t, PreviousTimes> previous_times_;  // By client.
  EngineUse idle_engines_;                         // 0 for each kind that any client has named.
};

}  // namespace gpuward::probe::drm
