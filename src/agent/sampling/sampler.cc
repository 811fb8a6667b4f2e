#include "agent/sampling/sampler.h"

#include <algorithm>

#include "agent/sampling/pin_file.h"
#include "base/log.h"
#include "base/process.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// How long news waits for the rest of its round, so that a round is published once.
constexpr auto kLongestWaitForRound = 150ms;

Time Now() { return std::chrono::steady_clock::now(); }

}  // namespace

Sampler::Sampler(net::EventLoop& loop, const std::string& nvml_library, std::string pin_file,
                 bool store_pins, net::Task on_news)
    : pin_file_(std::move(pin_file)),
      store_pins_(store_pins),
      on_news_(std::move(on_news)),
      probes_(
          loop,
          {BesideThisProgram("gpuward-probe"), std::string(Word(Vendor::kNvidia)), nvml_library},
          [this](ProbeId probe, snapshot::Report report) { OnReport(probe, std::move(report)); }),
      supervisor_(Vendor::kNvidia, probes_, Now()),
      wake_(loop, [this] { Advance(); }),
      late_news_(loop, [this] {
        if (std::exchange(news_waiting_, false)) on_news_();
      }) {}

Sampler::~Sampler() { disk_.Drain(2s); }

Result<> Sampler::Configure(const config::Config& config) {
  const config::Filter& devices = config.policy.devices;
  const bool first = !stored_pins_ && UsesIndices(devices);
  if (first) stored_pins_ = TRY(ReadPins(pin_file_));
  filter_ = DeviceFilter(devices, first ? *stored_pins_ : filter_.CurrentPins());
  supervisor_.Configure(config.interval, config.policy.disabled, Now());
  ApplyFilter();
  wake_.After(0s);
  return {};
}

void Sampler::OnChildExit(pid_t pid, int wait_status) {
  if (!probes_.Forget(pid)) return;
  supervisor_.OnExit(pid, DescribeExit(wait_status), Now());
  Advance();
}

void Sampler::OnReport(ProbeId probe, snapshot::Report report) {
  const bool identifies = std::ranges::any_of(
      report.answers, [](const snapshot::Answer& answer) { return answer.identity.has_value(); });
  supervisor_.OnReport(probe, std::move(report), Now());
  if (identifies) {
    last_identification_ = Now();
    ApplyFilter();
  }
  Advance();
}

void Sampler::ApplyFilter() {
  const std::vector<Gpu> present = PresentGpus(supervisor_);
  filter_.Resolve(present);
  for (const Gpu& gpu : present) {
    const bool watched = !gpu.identity.uuid.empty() && filter_.Admits(gpu, present);
    supervisor_.Watch(*gpu.ordinal, watched, Now());
  }
  if (!store_pins_ || stored_pins_ == filter_.CurrentPins()) return;
  stored_pins_ = filter_.CurrentPins();
  disk_.Supersede([path = pin_file_, pins = *stored_pins_] {
    if (const Result<> written = WritePins(path, pins); !written) {
      LogWarning("the filter's indices are pinned only until the agent ends: {}",
                 OneLine(written.error()));
    }
  });
}

void Sampler::Advance() {
  wake_.At(supervisor_.Advance(Now()));
  if (const DriverStatus& driver = supervisor_.Driver(); driver != logged_driver_) {
    logged_driver_ = driver;
    Log(driver.state == DriverState::kOk ? LogLevel::kInfo : LogLevel::kWarning,
        fmt::format("{} driver: {}, {}", Word(driver.vendor), Word(driver.state),
                    driver.message.empty() ? "version " + driver.version : driver.message));
  }

  if (supervisor_.TakeChange() && !std::exchange(news_waiting_, true) &&
      supervisor_.RoundInProgress()) {
    late_news_.After(kLongestWaitForRound);
  }
  if (!supervisor_.RoundInProgress() && std::exchange(news_waiting_, false)) on_news_();
}

void Sampler::Describe(Node& node) {
  inventory_.Update(supervisor_, filter_, node.time);
  node.drivers = {supervisor_.Driver()};
  node.gpus = inventory_.Gpus();
  node.agent.warnings.insert(node.agent.warnings.end(), inventory_.Warnings().begin(),
                             inventory_.Warnings().end());

  const bool missing = std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return !gpu.index; });
  if (supervisor_.SetSearching(missing)) wake_.After(0s);
}

bool Sampler::MayBeOpening() const {
  return supervisor_.Driver().state == DriverState::kUnresponsive ||
         std::ranges::any_of(supervisor_.Slots(), [](const Slot& slot) {
           return !slot.identity && slot.fault && slot.fault->kind == snapshot::FaultKind::kHung;
         });
}

bool Sampler::WarmingUp() const {
  return std::ranges::any_of(supervisor_.Slots(), &Slot::warming_up);
}

}  // namespace gpuward::agent
