// What an agent and its probes say to each other. The agent asks; a probe only answers, apart from
// news of its driver, Xids and new processes. GPUs go by their ordinal: their position in the
// driver's own list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalogue/catalogue.h"
#include "model/node.h"
#include "model/xid.h"

namespace gpuward::wire {

struct ProbeRequest {
  std::vector<int> identify = {};
  std::vector<int> read = {};    ///< Only GPUs that this probe has identified.
  std::vector<int> survey = {};  ///< Asks for the `routes` between each two of these.
  Collectors disabled = {};
  /// Of those to read, the ones to glance at until their next round even if they have no process.
  std::vector<int> attended = {};
  std::vector<int> thorough = {};  ///< Likewise, those of which the slow values are due too.

  bool operator==(const ProbeRequest&) const = default;
};

/// Why a GPU gives no readings. The last three are the agent's findings, not a probe's.
enum class FaultKind : std::uint8_t { kLost, kDenied, kError, kHung, kCrashed, kDetached };
constexpr auto WordsOf(FaultKind) {
  return Words("off_the_bus", "not_permitted", "driver_error", "no_answer", "probe_crash",
               "detached");
}

struct Fault {
  FaultKind kind;
  std::string message = {};

  bool operator==(const Fault&) const = default;
};

/// One for each GPU asked about. After a fault, the GPU has to be identified again.
struct GpuReply {
  int ordinal = 0;
  std::optional<Identity> identity = {};
  std::optional<Sample> sample = {};
  bool warming_up = false;  ///< A rate in the sample waits for a second one.
  std::optional<Fault> fault = {};

  bool operator==(const GpuReply&) const = default;
};

struct PeerPath {
  std::string uuid;
  PciePath path;

  bool operator==(const PeerPath&) const = default;
};

struct ProbeReport {
  /// In a probe's first report, and again when the state or the list of GPUs changes.
  std::optional<DriverStatus> driver = {};
  int count = 0;
  std::vector<GpuReply> answers = {};
  std::vector<int> progressing = {};  ///< Not done yet, but their calls keep returning.
  std::vector<PeerPath> routes = {};
  std::vector<Xid> xids = {};
  /// PIDs that a glance has just found. They may be gone by the next round, and their owners with
  /// them.
  std::vector<int> newcomers = {};
  /// Attended GPUs whose memory in use has changed, for the first time since their last round.
  std::vector<int> changed = {};

  bool operator==(const ProbeReport&) const = default;
};

/// A whole frame, ready to write.
std::string Frame(const ProbeRequest& request);
std::string Frame(const ProbeReport& report);

/// Collects a stream's bytes and gives back its messages.
class FrameReader {
 public:
  void Feed(std::string_view bytes) { pending_ += bytes; }

  /// None until a whole message has come, or for good once the stream is `Broken`.
  std::optional<ProbeRequest> NextRequest();
  std::optional<ProbeReport> NextReport();

  bool Broken() const { return broken_; }

 private:
  template <typename Table, typename Unpacker>
  auto Next(Unpacker unpack);

  std::string pending_;
  bool broken_ = false;
};

}  // namespace gpuward::wire
