#include "agent/health/event_feed.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "api/health_documents.h"
#include "base/log.h"
#include "base/system/process.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kKeepalivePeriod = 15s;
constexpr auto kCommandTimeout = 30s;
constexpr std::size_t kMaxWaiting = 256;

void LogEvent(const Event& event) {
  const std::string subject = SubjectOf(event);
  const HealthReason& reason = event.reason;
  if (event.IsAboutJob()) {
    Log(LogLevel::kInfo, reason.message);
  } else if (event.kind == EventKind::kCleared) {
    LogInfo("{} is {}: {} has cleared{}", subject, EnumName(event.health), reason.code,
            event.detail.empty() ? "" : ", because " + event.detail);
  } else {
    Log(reason.severity == Health::kOk ? LogLevel::kInfo : LogLevel::kWarning,
        fmt::format("{} is {}: {}", subject, EnumName(event.health), reason.message));
  }
}

Result<pid_t> SpawnWithInput(const std::vector<std::string>& command, std::string_view text) {
  // The input is a file and not a pipe, so a command that never reads it cannot block the agent.
  const Fd input(memfd_create("event", MFD_CLOEXEC));
  TRY(WriteAll(input.Get(), text));
  lseek(input.Get(), 0, SEEK_SET);
  return Spawn({.arguments = command, .input = input.Get()});
}

}  // namespace

EventFeed::EventFeed(net::EventLoop& loop)
    : keepalive_timer_(loop, [this] { NotifySubscribers(nullptr); }), kill_timer_(loop, [this] {
        if (running_ > 0) kill(-running_, SIGKILL);
      }) {}

void EventFeed::SetCommand(std::vector<std::string> command) {
  if (command != command_) RecordRun("");
  command_ = std::move(command);
}

bool EventFeed::HasRoom() {
  if (subscribers_.size() >= kMaxSubscribers) NotifySubscribers(nullptr);
  return subscribers_.size() < kMaxSubscribers;
}

void EventFeed::Subscribe(Subscriber subscriber) {
  if (subscribers_.empty()) keepalive_timer_.After(kKeepalivePeriod);
  subscribers_.push_back(std::move(subscriber));
}

void EventFeed::Announce(const Node& node, const Event& event) {
  LogEvent(event);
  NotifySubscribers(&event);
  // A site's command may drain the node, which a job's own trouble is no reason for.
  if (command_.empty() || event.IsAboutJob()) return;
  if (waiting_.size() == kMaxWaiting) {
    LogWarning("health.on_change is {} events behind, and the oldest is skipped", kMaxWaiting);
    waiting_.pop_front();
  }
  waiting_.push_back(api::EventJson(node, event));
  RunNext();
}

void EventFeed::OnChildExit(pid_t pid, int wait_status) {
  if (pid != running_) return;
  if (wait_status != 0) LogWarning("health.on_change {}", DescribeExit(wait_status));
  RecordRun(wait_status == 0 ? "" : "the command " + DescribeExit(wait_status));
  running_ = 0;
  RunNext();
}

void EventFeed::NotifySubscribers(const Event* event) {
  std::erase_if(subscribers_, [&](const Subscriber& subscriber) { return !subscriber(event); });
  if (!event && !subscribers_.empty()) keepalive_timer_.After(kKeepalivePeriod);
}

void EventFeed::RecordRun(std::string error) {
  failures_ = error.empty() ? 0 : failures_ + 1;
  last_error_ = std::move(error);
}

void EventFeed::RunNext() {
  for (; running_ == 0 && !waiting_.empty(); waiting_.pop_front()) {
    if (command_.empty()) continue;
    const Result<pid_t> started = SpawnWithInput(command_, waiting_.front());
    if (!started) {
      LogWarning("health.on_change: {}", MessageWithHint(started.error()));
      RecordRun(started.error().message);
    }
    running_ = started.value_or(0);
    kill_timer_.After(kCommandTimeout);
  }
}

}  // namespace gpuward::agent
