#include "agent/health/kernel_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "host/sysfs.h"
#include "model/selector.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kMaxRecordBytes = 8192;
constexpr std::size_t kMaxTextBytes = 256;
constexpr int kMaxReadsAtOnce = 200'000;  // This is more records than the largest log buffer holds.
constexpr int kFallenOffTheBus = 79;

bool Skip(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view TakeUntil(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
  return taken;
}

/// Returns a slot such as "0000:3b:00" for a PCI address with or without its function. It returns
/// an empty string for any other text.
std::string SlotOf(std::string_view address) {
  const std::string whole = std::string(address.substr(0, address.find('.'))) + ".0";
  const std::string canonical = CanonicalPciAddress(whole).value_or("");
  return canonical.substr(0, canonical.find('.'));
}

// Parses "PCI:0000:01:00 GPU-I:05): 94, pid=7194, name=python, Contained: ...".
std::optional<Xid> ParseXid(std::string_view text) {
  Skip(text, "PCI:");
  std::string_view place = TakeUntil(text, "): ");
  Xid xid{.gpu = SlotOf(TakeUntil(place, " "))};
  if (Skip(place, "GPU-I:")) xid.gpu_instance = NumberAfter("", TakeUntil(place, " "));
  const auto code = ParseInteger(TakeUntil(text, ","));
  if (!code || xid.gpu.empty()) return std::nullopt;
  xid.code = static_cast<int>(std::clamp<std::int64_t>(*code, 0, INT32_MAX));
  if (Skip(text, " pid=")) {
    if (const auto pid = NumberAfter("", Trim(TakeUntil(text, ","))); pid > 0) xid.pid = *pid;
  }
  if (Skip(text, " name=")) xid.process = TruncateToBytes(TakeUntil(text, ","), kMaxTextBytes);
  if (xid.process == "<unknown>") xid.process.clear();
  xid.text = TruncateToBytes(Trim(text), kMaxTextBytes);
  return xid;
}

// Parses "GPU 0000:18:00.0: GPU has fallen off the bus.", and the form of several lines that starts
// with "The NVIDIA GPU 0000:18:00.0".
std::optional<Xid> ParseFallenOffBus(std::string_view text) {
  if (!text.contains("fallen off the bus")) return std::nullopt;
  TakeUntil(text, "GPU ");
  Skip(text, "at ");
  Xid xid{.code = kFallenOffTheBus, .gpu = SlotOf(text)};
  return xid.gpu.empty() ? std::nullopt : std::optional(xid);
}

}  // namespace

std::optional<LoggedXid> ParseKernelRecord(std::string_view record) {
  const std::string_view header = TakeUntil(record, ";");
  // The prefix counts only at the start, because later text can hold a process's name, which any
  // user can choose.
  if (!Skip(record, "NVRM: ")) return std::nullopt;
  const auto fields = Split(header, ',');
  const auto sequence = fields.size() > 2 ? ParseUnsigned(fields[1]) : std::nullopt;
  const bool coded = Skip(record, "Xid (");
  std::optional<Xid> xid = coded ? ParseXid(record) : ParseFallenOffBus(record);
  if (!xid || !sequence) return std::nullopt;
  xid->at = std::chrono::microseconds(
      std::min<std::uint64_t>(ParseUnsigned(fields[2]).value_or(0), 1ULL << 52));
  return LoggedXid{*std::move(xid), *sequence, !coded};
}

Result<KernelLog> KernelLog::Open(const std::string& path) {
  return KernelLog(TRY(gpuward::Open(path, O_RDONLY | O_NONBLOCK)));
}

std::vector<LoggedXid> KernelLog::Read() {
  std::vector<LoggedXid> found;
  std::array<char, kMaxRecordBytes> block;
  for (int reads = 0; reads < kMaxReadsAtOnce; ++reads) {
    const ssize_t size = read(file_.Get(), block.data(), block.size());
    if (size < 0 && errno == EPIPE) continue;  // Some records were overwritten.
    if (size <= 0) break;
    unfinished_.append(block.data(), size);
    std::string_view lines = unfinished_;
    while (lines.contains('\n')) {
      const std::string_view line = TakeUntil(lines, "\n");
      if (auto logged = ParseKernelRecord(line)) found.push_back(*std::move(logged));
      if (!caught_up_ && line.substr(line.find(';') + 1).starts_with("NVRM: loading NVIDIA"))
        found.clear();
    }
    unfinished_ = std::string(lines.substr(0, kMaxRecordBytes));
  }

  // The kernel's clock drifts from the agent's, so its times are used only for the backlog.
  const auto now = SinceBoot();
  const auto suspended = now - std::chrono::steady_clock::now().time_since_epoch();
  for (LoggedXid& logged : found)
    logged.xid.at = caught_up_ ? now : std::min(logged.xid.at + suspended, now);
  caught_up_ = true;
  return found;
}

}  // namespace gpuward::agent
