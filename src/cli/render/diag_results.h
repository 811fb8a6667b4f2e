// The results of one diagnostic run on all of its nodes, and the names by which a report refers to
// several devices or tests at once. These functions do no I/O.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/render/terminal.h"
#include "model/diag_text.h"

namespace gpuward::cli {

/// A node of the fleet on which the run did not start.
struct UntestedNode {
  std::string name;
  Error error;
};

struct DiagResults {
  bool HasSeveralNodes() const { return reports.size() + untested.size() > 1; }

  std::vector<DiagReport> reports = {};
  std::vector<UntestedNode> untested = {};
};

/// Returns the worst verdict. Results that are not complete are at best `not_tested`.
Verdict VerdictOf(const DiagResults& results);

TextStyle StyleOf(Verdict verdict);

/// Returns text such as "1 GPU", "8 GPUs" or "7 devices". Partitions make it "devices".
std::string CountDevices(std::span<const DiagReport> reports);

/// The positions of a report in `DiagResults::reports`, and of a device in that report.
using DevicePosition = std::pair<std::size_t, std::size_t>;

/// Returns text such as "GPUs 0-2,5", or with several nodes "gpu[01-04] GPU 2; gpu07 GPUs 0-1".
std::string NameDevices(const DiagResults& results, const std::set<DevicePosition>& devices);

/// Returns a host list such as "gpu[01-04,07],login".
std::string NameNodes(const std::vector<std::string>& names);

}  // namespace gpuward::cli
