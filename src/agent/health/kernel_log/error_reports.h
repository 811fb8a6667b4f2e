// Turns the errors that drivers report, which are Xids and the kernel log's other faults, into
// events and held findings. A report waits here until the health monitor's next round. The class
// does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "agent/health/kernel_log/kernel_report_builder.h"
#include "agent/health/kernel_log/xid_merger.h"
#include "config/config.h"
#include "model/node.h"
#include "model/xid.h"

namespace gpuward::agent {

class ErrorReports {
 public:
  /// The limit for one code on one GPU, or on the node. Further errors make no events.
  static constexpr std::size_t kMaxEventsInMinute = 10;

  /// What a round of the health monitor works on.
  struct Round {
    const Node& node;
    const config::HealthPolicy& policy;
    std::vector<Event>& events;  ///< The new events are added here.
  };

  /// `source` is a source as `XidMerger` defines it.
  void Add(Xid xid, int source);
  void Add(KernelReport report);
  /// Drops the Xids that are waiting.
  void DropXids();
  void NoteReset(const std::string& uuid) { merger_.NoteReset(uuid); }

  /// `path` has the addresses of the bridges above the GPU, whose errors are the GPU's too.
  void SetPciPath(const std::string& address, std::vector<std::string> path);
  bool KnowsPciPath(const std::string& address) const { return pci_paths_.contains(address); }

  // Each round calls these three in this order, with `ApplyToGpu` once for each GPU.
  void ApplyToNode(const Round& round, HostHealthRecord& record);
  /// Errors from before `reset_by`, a time since boot, become events but raise no findings. If a
  /// recovery has ended one of the GPU's findings, the result says which recovery.
  std::string_view ApplyToGpu(const Round& round, const Gpu& gpu, std::chrono::nanoseconds reset_by,
                              GpuHealthRecord& record);
  void EndRound(const Node& node);

  /// Returns whether any record has changed since the last call.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  struct Waiting {
    std::variant<Xid, KernelReport> report;
    int xid_source = 0;
    /// The UUIDs of the GPUs to which the report has been applied. The node's UUID is empty.
    std::vector<std::string> applied_to = {};
  };

  /// An error that a GPU, or the node, had within the last minutes.
  struct RecentError {
    std::string uuid;
    std::string code;
    std::chrono::nanoseconds at;
    std::optional<std::uint32_t> pid;
    Health severity;
    bool is_mended = false;
  };

  bool Concerns(const KernelReport& report, const Gpu& gpu) const;
  void ApplyXid(const Round& round, const Gpu& gpu, const Xid& xid,
                std::chrono::nanoseconds reset_by, GpuHealthRecord& record);
  /// Returns the code of the fatal error of which an application's Xid is only a result.
  std::string FatalErrorBehind(const Xid& xid, const GpuHealthRecord& record) const;
  /// `gpu` is null for a fault of the node. With `is_past`, the fault raises no finding.
  void ApplyFault(const Round& round, const Gpu* gpu, const KernelReport& report, bool is_past,
                  std::vector<HeldFinding>& held, std::vector<HealthReason>& raised);
  /// Returns whether the recovery has ended a finding.
  bool ApplyRecovery(Recovery recovery, GpuHealthRecord& record);
  /// Remembers the error, unless it repeats a recent one or is over the limit of events.
  bool DeservesEvent(RecentError error, std::chrono::nanoseconds lasts);
  void Remember(RecentError error);

  std::vector<Waiting> waiting_;
  XidMerger merger_;
  std::deque<RecentError> recent_;
  std::map<std::string, std::vector<std::string>> pci_paths_;  // The key is the GPU's address.
  bool changed_ = false;
};

}  // namespace gpuward::agent
