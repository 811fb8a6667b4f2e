#include "probe/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "probe/gpu_reader.h"

namespace gpuward::probe {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A round's answers go in one report, unless one GPU would keep the others waiting this long.
constexpr auto kLongestBatch = 100ms;
constexpr auto kProgressPeriod = 400ms;
constexpr auto kCensusPeriod = 5s;
constexpr auto kRoundsFirst = 3ms;

class Server {
 public:
  Server(Driver& driver, int channel) : driver_(driver), channel_(channel) {}

  void Run() {
    std::thread census([this] { KeepCensus(); });
    while (Converse()) {
    }
    alarm(1);
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    census_wanted_.notify_one();
    for (auto& [ordinal, lane] : lanes_) lane.wanted.notify_one();
    for (auto& [ordinal, lane] : lanes_) lane.thread.join();
    census.join();
  }

 private:
  enum class Job { kNone, kIdentify, kRead };

  /// One GPU's thread.
  struct Lane {
    std::thread thread;
    std::condition_variable wanted;
    Job job = Job::kNone;
    bool attended = false;
    bool thorough = false;
    std::atomic<Clock::time_point> progressed_at;
    Clock::time_point progress_reported;
    std::string uuid;
  };

  bool Converse() {
    std::array<pollfd, 2> watched{{{channel_, POLLIN, 0}, {wake_.Get(), POLLIN, 0}}};
    int timeout = -1;
    if (const auto next = batch_ends_ ? batch_ends_ : progress_due_) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*next - Clock::now());
      timeout = static_cast<int>(std::max(left, 0ms).count());
    }
    poll(watched.data(), watched.size(), timeout);

    eventfd_t wakes = 0;
    if (watched[1].revents != 0) eventfd_read(wake_.Get(), &wakes);
    if (const wire::ProbeReport report = TakeReport(wakes > 0); report != wire::ProbeReport()) {
      if (!WriteAll(channel_, wire::Frame(report))) return false;
    }
    return watched[0].revents == 0 || Receive();
  }

  bool Receive() {
    std::array<char, 4096> block;
    const ssize_t size = TEMP_FAILURE_RETRY(read(channel_, block.data(), block.size()));
    if (size <= 0) return false;
    requests_.Feed({block.data(), static_cast<std::size_t>(size)});
    while (const auto request = requests_.NextRequest()) {
      const std::scoped_lock lock(mutex_);
      disabled_ = request->disabled;
      if (!batch_ends_) batch_ends_ = Clock::now() + kLongestBatch;
      if (!progress_due_) progress_due_ = Clock::now() + kProgressPeriod;
      for (const int ordinal : request->identify) Assign(ordinal, Job::kIdentify);
      for (const int ordinal : request->read) {
        Assign(ordinal, Job::kRead);
        lanes_.at(ordinal).attended = std::ranges::count(request->attended, ordinal) > 0;
      }
      for (const int ordinal : request->thorough) lanes_.at(ordinal).thorough = true;
      requested_at_ = Clock::now();
      for (const int ordinal : request->survey) to_survey_[ordinal] = lanes_.at(ordinal).uuid;
      if (!to_survey_.empty()) census_wanted_.notify_one();
    }
    return !requests_.Broken();
  }

  void Assign(int ordinal, Job job) {
    Lane& lane = lanes_[ordinal];
    if (lane.job != Job::kNone) return;
    lane.job = job;
    // Calls that return at once, before one that hangs, are no sign of a slow driver.
    lane.progress_reported = Clock::now() + kLongestBatch;
    ++busy_;
    if (!lane.thread.joinable()) {
      lane.thread = std::thread([this, ordinal, &lane] { Work(ordinal, lane); });
    }
    lane.wanted.notify_one();
  }

  wire::ProbeReport TakeReport(bool woken) {
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    const bool batch_over = batch_ends_ && now >= *batch_ends_;
    const bool progress_due = progress_due_ && now >= *progress_due_;
    if (progress_due) {
      for (auto& [ordinal, lane] : lanes_) {
        if (lane.job == Job::kNone || lane.progressed_at.load() <= lane.progress_reported) continue;
        lane.progress_reported = now;
        report_.progressing.push_back(ordinal);
      }
      progress_due_ = now + kProgressPeriod;
    }
    if (batch_over || busy_ == 0) batch_ends_.reset();
    if (busy_ == 0) progress_due_.reset();
    return woken || batch_ends_ == std::nullopt ? std::exchange(report_, {}) : wire::ProbeReport();
  }

  void Work(int ordinal, Lane& lane) {
    NoteProgressIn(&lane.progressed_at);
    GpuReader reader(driver_, ordinal);
    std::unique_lock lock(mutex_);
    for (;;) {
      if (!AwaitJob(lane, reader.Pause(), lock)) {
        lock.unlock();
        const bool had_changed = reader.HasGlimpses();
        reader.Attend(SinceBoot());
        lock.lock();
        if (lane.attended && !had_changed && reader.HasGlimpses()) {
          report_.changed.push_back(ordinal);
          eventfd_write(wake_.Get(), 1);
        }
        PassOnNews(reader);
        continue;
      }
      if (stopping_) return;
      const Job job = lane.job;
      const Collectors disabled = disabled_;
      const bool attended = lane.attended;
      if (std::exchange(lane.thorough, false)) reader.ReadEverythingNext();
      lock.unlock();
      wire::GpuReply answer =
          job == Job::kIdentify ? reader.Identify() : reader.Read(disabled, SinceBoot(), attended);
      lock.lock();

      lane.job = Job::kNone;
      if (answer.identity) lane.uuid = answer.identity->uuid;
      report_.answers.push_back(std::move(answer));
      PassOnNews(reader);
      if (--busy_ == 0 || !batch_ends_) eventfd_write(wake_.Get(), 1);
    }
  }

  /// False if the pause ends first. All lanes' pauses end together, which spares the processor
  /// wake-ups, and a little after the time for a round, so that no glance comes just before one.
  bool AwaitJob(Lane& lane, std::optional<std::chrono::milliseconds> pause,
                std::unique_lock<std::mutex>& lock) {
    const auto wanted = [&] { return stopping_ || lane.job != Job::kNone; };
    if (!pause) {
      lane.wanted.wait(lock, wanted);
      return true;
    }
    const auto beats = (Clock::now() - requested_at_) / *pause + 1;
    return lane.wanted.wait_until(lock, requested_at_ + beats * *pause + kRoundsFirst, wanted);
  }

  void PassOnNews(GpuReader& reader) {
    const std::vector<Xid> xids = reader.TakeXids();
    report_.xids.insert(report_.xids.end(), xids.begin(), xids.end());
    const std::vector<int> pids = reader.TakeNewcomers();
    report_.newcomers.insert(report_.newcomers.end(), pids.begin(), pids.end());
    if (!xids.empty() || !pids.empty()) eventfd_write(wake_.Get(), 1);
  }

  std::vector<wire::PeerPath> Survey(const std::map<int, std::string>& uuids) {
    std::vector<wire::PeerPath> routes;
    for (const auto& [ordinal, uuid] : uuids) {
      for (const auto& [peer, peer_uuid] : uuids) {
        if (peer >= ordinal) break;
        routes.push_back({uuid, {peer_uuid, driver_.DistanceBetween(ordinal, peer)}});
      }
    }
    return routes;
  }

  /// The thread for calls that belong to no one GPU.
  void KeepCensus() {
    std::optional<Driver::Census> known;
    for (;;) {
      const Driver::Census census = driver_.TakeCensus();
      std::unique_lock lock(mutex_);
      if (census != known) {
        known = census;
        report_.driver = census.status;
        report_.count = census.count;
        eventfd_write(wake_.Get(), 1);
      }
      if (census.status.state != DriverState::kOk) return;

      const auto next = Clock::now() + kCensusPeriod;
      while (
          census_wanted_.wait_until(lock, next, [&] { return stopping_ || !to_survey_.empty(); })) {
        if (stopping_) return;
        const std::map<int, std::string> uuids = std::exchange(to_survey_, {});
        lock.unlock();
        std::vector<wire::PeerPath> routes = Survey(uuids);
        lock.lock();
        report_.routes = std::move(routes);
        eventfd_write(wake_.Get(), 1);
      }
    }
  }

  // The conversing thread's own.
  Driver& driver_;
  int channel_;
  const Fd wake_{eventfd(0, EFD_CLOEXEC)};
  wire::FrameReader requests_;
  std::optional<Clock::time_point> progress_due_;

  std::mutex mutex_;  // Guards all below, and the lanes' members. Never held in a driver call.
  std::condition_variable census_wanted_;
  std::map<int, Lane> lanes_;
  std::map<int, std::string> to_survey_;  // UUIDs by ordinal.
  wire::ProbeReport report_;
  Collectors disabled_;
  int busy_ = 0;
  Clock::time_point requested_at_;
  std::optional<Clock::time_point> batch_ends_;  // Written by the conversing thread alone.
  bool stopping_ = false;
};

}  // namespace

void Serve(Driver& driver, int channel) { Server(driver, channel).Run(); }

}  // namespace gpuward::probe
