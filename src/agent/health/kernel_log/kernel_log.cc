#include "agent/health/kernel_log/kernel_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "host/sysfs.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kMaxRecordBytes = 8192;
constexpr int kMaxReadsAtOnce = 200'000;  // This is more records than the largest log buffer holds.
constexpr int kFallenOffTheBus = 79;
// A priority is eight times the facility, plus the level. Only the kernel can write facility 0.
constexpr std::uint64_t kMaxKernelPriority = 7;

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

// Parses " GPU-I:05): 94, pid=7194, name=python, Contained: ...", which follows an Xid's address.
std::optional<Xid> WithDetails(Xid xid, std::string_view text) {
  std::string_view place = TakeUntil(text, "): ");
  if (Skip(place, " GPU-I:")) xid.gpu_instance = NumberAfter("", TakeUntil(place, " "));
  const auto code = ParseInteger(TakeUntil(text, ","));
  if (!code) return std::nullopt;
  xid.code = static_cast<int>(std::clamp<std::int64_t>(*code, 0, INT32_MAX));
  if (Skip(text, " pid=")) {
    if (const auto pid = NumberAfter("", Trim(TakeUntil(text, ","))); pid > 0) xid.pid = *pid;
  }
  // A name can have a comma, and no part of the name should stay in the text.
  if (Skip(text, " name="))
    xid.process =
        TruncateToBytes(TakeUntil(text, text.contains(", ") ? ", " : ","), kMaxKernelTextBytes);
  if (xid.process == "<unknown>") xid.process.clear();
  xid.text = TruncateToBytes(Trim(text), kMaxKernelTextBytes);
  return xid;
}

}  // namespace

std::optional<KernelRecord> ParseKernelRecord(std::string_view line) {
  std::string_view header = TakeUntil(line, ";");
  const auto priority = ParseUnsigned(TakeUntil(header, ","));
  const auto sequence = ParseUnsigned(TakeUntil(header, ","));
  const auto microseconds = ParseUnsigned(TakeUntil(header, ","));
  if (!priority || *priority > kMaxKernelPriority || !sequence) return std::nullopt;
  std::optional<KernelMessage> message = MatchKernelMessage(line);
  if (!message) return std::nullopt;
  return KernelRecord{
      *std::move(message), *sequence,
      std::chrono::microseconds(std::min<std::uint64_t>(microseconds.value_or(0), 1ULL << 52))};
}

std::optional<Xid> XidOf(const KernelRecord& record) {
  const KernelMessage& message = record.message;
  const MessageRole role = message.pattern->role;
  if (role != MessageRole::kXid && role != MessageRole::kFallenOffBus) return std::nullopt;
  Xid xid{kFallenOffTheBus, record.at, message.address.substr(0, message.address.find('.'))};
  if (role == MessageRole::kXid) return WithDetails(std::move(xid), message.rest);
  return xid;
}

Result<KernelLog> KernelLog::Open(const std::string& path) {
  return KernelLog(TRY(gpuward::Open(path, O_RDONLY | O_NONBLOCK)));
}

void KernelLog::Read(const std::function<void(const KernelRecord&)>& visit) {
  const auto now = SinceBoot();
  const auto suspended = now - std::chrono::steady_clock::now().time_since_epoch();
  std::array<char, kMaxRecordBytes> block;
  for (int reads = 0; reads < kMaxReadsAtOnce; ++reads) {
    const ssize_t size = read(file_.Get(), block.data(), block.size());
    if (size < 0 && errno == EPIPE) continue;  // Some records were overwritten.
    if (size <= 0) break;
    unfinished_.append(block.data(), size);
    std::string_view lines = unfinished_;
    while (lines.contains('\n')) {
      std::optional<KernelRecord> record = ParseKernelRecord(TakeUntil(lines, "\n"));
      if (!record) continue;
      // The kernel's clock drifts from the agent's, so its times are used only for the backlog.
      record->at = caught_up_ ? now : std::min(record->at + suspended, now);
      visit(*record);
    }
    unfinished_ = std::string(lines.substr(0, kMaxRecordBytes));
  }
  caught_up_ = true;
}

}  // namespace gpuward::agent
