#include "agent/sampling/sampler.h"

#include <algorithm>

#include "base/log.h"
#include "base/system/process.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// How long news waits for the rest of its round, so that a round is published once.
constexpr auto kLongestWaitForRound = 150ms;
// By then, a round that follows a slow one at once has shown whether it is slow too.
constexpr auto kTimeToStaySlow = 400ms;
constexpr auto kLookPeriod = 2s;

Time Now() { return std::chrono::steady_clock::now(); }

}  // namespace

struct Sampler::Branch {
  Branch(Sampler& sampler, Vendor vendor)
      : probes(sampler.loop_, sampler.machine_.ProbeCommand(vendor),
               [&sampler, vendor](ProbeId probe, wire::ProbeReport report) {
                 sampler.OnReport(vendor, probe, std::move(report));
               }),
        supervisor(vendor, probes, Now()),
        logged(supervisor.Driver()) {}

  ProbeProcesses probes;
  Supervisor supervisor;
  DriverStatus logged;
};

Sampler::Sampler(net::EventLoop& loop, Machine machine, const std::string& pin_file,
                 bool store_pins, net::Task on_news, OnTidings on_tidings)
    : loop_(loop),
      machine_(std::move(machine)),
      filter_(pin_file, store_pins),
      settings_filter_(
          DirectoryOf(pin_file) + "/settings-" + pin_file.substr(pin_file.rfind('/') + 1),
          store_pins),
      on_news_(std::move(on_news)),
      on_tidings_(std::move(on_tidings)),
      inventory_(machine_.sysroot),
      wake_(loop, [this] { Advance(); }),
      late_news_(loop,
                 [this] {
                   if (std::exchange(news_waiting_, false)) on_news_();
                 }),
      look_(loop, [this] { LookForVendors(); }) {}

Sampler::~Sampler() = default;

Result<> Sampler::Configure(const config::Config& config) {
  config::FilterRules indices;
  for (const config::DesiredSetting& desire : config.policy.control.settings) {
    std::ranges::copy_if(
        desire.gpus, std::back_inserter(indices.include),
        [](const config::SelectorRule& rule) { return rule.selector.IsPositional(); });
  }
  TRY(filter_.Prepare(config.policy.devices));
  TRY(settings_filter_.Prepare(indices));
  filter_.Set(config.policy.devices);
  settings_filter_.Set(indices);
  interval_ = config.interval;
  disabled_ = config.policy.disabled;
  configured_at_ = Now();
  for (const auto& [vendor, branch] : branches_)
    branch->supervisor.Configure(interval_, disabled_, configured_at_);
  AddVendor(Vendor::kNvidia);
  // Their cards may have left sysfs since, as they do while a driver is unloaded.
  for (const wire::DriverInventory& driver : drivers_before_restart_) AddVendor(driver.vendor);
  drivers_before_restart_.clear();
  cards_.clear();
  LookForVendors();
  ApplyFilter();
  wake_.After(0s);
  return {};
}

void Sampler::AddVendor(Vendor vendor) {
  std::unique_ptr<Branch>& branch = branches_[vendor];
  if (branch) return;
  branch = std::make_unique<Branch>(*this, vendor);
  branch->supervisor.Configure(interval_, disabled_, configured_at_);
  if (detached_.contains(vendor)) {
    const auto stored =
        std::ranges::find(drivers_before_restart_, vendor, &wire::DriverInventory::vendor);
    const wire::DriverInventory last =
        stored == drivers_before_restart_.end() ? wire::DriverInventory{vendor} : *stored;
    branch->supervisor.StartDetached(
        {vendor, last.state, last.version, last.message, last.library_version, last.simulation},
        last.gpus, Now());
  }
  supervisors_[vendor] = &branch->supervisor;
  wake_.After(0s);
}

void Sampler::LookForVendors() {
  std::vector<int> cards = machine_.CardNumbers();
  // Twice after each change, in case a card was not yet whole.
  if (cards != cards_) looks_left_ = 2;
  cards_ = std::move(cards);
  if (looks_left_ > 0) {
    --looks_left_;
    for (const Vendor vendor : machine_.DrmVendors()) AddVendor(vendor);
  }
  const bool expected = branches_.size() == 1 || machine_.ShowsSignsOfNvidia();
  if (branches_.at(Vendor::kNvidia)->supervisor.SetExpected(expected)) wake_.After(0s);
  if (!awaited_.empty()) {
    ApplyFilter();
    wake_.After(0s);
  }
  look_.After(kLookPeriod);
}

void Sampler::OnChildExit(pid_t pid, int wait_status) {
  for (const auto& [vendor, branch] : branches_) {
    if (!branch->probes.Forget(pid)) continue;
    branch->supervisor.OnExit(pid, DescribeExit(wait_status), Now());
    Advance();
  }
}

void Sampler::OnReport(Vendor vendor, ProbeId probe, wire::ProbeReport report) {
  const bool counts = report.driver.has_value();  // Which moves later vendors' indices.
  const bool identifies = std::ranges::any_of(
      report.answers, [](const wire::GpuReply& answer) { return answer.identity.has_value(); });
  on_tidings_(report, probe);
  branches_.at(vendor)->supervisor.OnReport(probe, std::move(report), Now());
  if (identifies && vendor == Vendor::kNvidia) last_identification_ = Now();
  if (identifies || counts) ApplyFilter();
  Advance();
}

// At boot one vendor's driver loads before another's. An index must not be pinned in between.
std::set<Vendor> Sampler::AwaitedVendors() const {
  const auto listed = [&](Vendor vendor) {
    return supervisors_.contains(vendor) ? supervisors_.at(vendor)->Slots().size() : 0;
  };
  std::set<Vendor> awaited;
  if (branches_.size() == 1) return awaited;
  const bool absent = supervisors_.at(Vendor::kNvidia)->Driver().state == DriverState::kAbsent;
  if (absent && (machine_.ShowsSignsOfNvidia() || machine_.CountDevices(Vendor::kNvidia) > 0))
    awaited.insert(Vendor::kNvidia);
  if (listed(Vendor::kIntel) > 0 && machine_.CountDevices(Vendor::kAmd) > listed(Vendor::kAmd))
    awaited.insert(Vendor::kAmd);
  return awaited;
}

void Sampler::ApplyFilter() {
  const bool unpinned = filter_.Current().HasUnpinnedIndex() || SettingsFilter().HasUnpinnedIndex();
  awaited_ = unpinned ? AwaitedVendors() : std::set<Vendor>();
  const std::vector<Gpu> present = PresentGpus(supervisors_, awaited_);
  filter_.Resolve(present);
  settings_filter_.Resolve(present);
  for (const Gpu& gpu : present) {
    const bool watched = !gpu.identity.uuid.empty() && filter_.Current().Admits(gpu, present);
    if (gpu.ordinal) branches_.at(gpu.vendor)->supervisor.Watch(*gpu.ordinal, watched, Now());
  }
}

void Sampler::Advance() {
  Time wake = Time::max();
  bool changed = false;
  bool in_progress = false;
  for (const auto& [vendor, branch] : branches_) {
    Supervisor& supervisor = branch->supervisor;
    wake = std::min(wake, supervisor.Advance(Now()));
    changed = supervisor.TakeChange() || changed;
    in_progress = in_progress || supervisor.RoundInProgress();
    const DriverStatus& driver = supervisor.Driver();
    if (std::exchange(branch->logged, driver) == driver || !IsWorthListing(driver)) continue;
    Log(driver.state == DriverState::kOk ? LogLevel::kInfo : LogLevel::kWarning,
        fmt::format("{} driver: {}, {}", Word(vendor), Word(driver.state),
                    driver.message.empty() ? "version " + driver.version : driver.message));
  }
  wake_.At(wake);
  if (!in_progress && round_began_at_ && Now() - *round_began_at_ > kLongestWaitForRound)
    slow_round_ended_at_ = Now();
  round_began_at_ = in_progress ? std::optional(round_began_at_.value_or(Now())) : std::nullopt;

  if (changed && !std::exchange(news_waiting_, true) && in_progress)
    late_news_.After(kLongestWaitForRound);
  if (!in_progress && std::exchange(news_waiting_, false)) on_news_();
}

// A node of other vendors' GPUs does not miss NVIDIA's library.
bool Sampler::IsWorthListing(const DriverStatus& driver) const {
  return driver.state != DriverState::kAbsent || branches_.size() == 1 ||
         machine_.ShowsSignsOfNvidia() ||
         std::ranges::count(inventory_.Gpus(), driver.vendor, &Gpu::vendor) > 0;
}

void Sampler::Describe(Node& node) {
  inventory_.Update(supervisors_, PresentGpus(supervisors_, awaited_), filter_.Current(),
                    node.time);
  if (!disabled_.Has(Collector::kTopology)) inventory_.AddPaths(supervisors_);
  node.gpus = inventory_.Gpus();
  node.agent.warnings.insert(node.agent.warnings.end(), inventory_.Warnings().begin(),
                             inventory_.Warnings().end());

  for (const auto& [vendor, branch] : branches_) {
    Supervisor& supervisor = branch->supervisor;
    if (IsWorthListing(supervisor.Driver())) node.drivers.push_back(supervisor.Driver());
    // The other vendors' probes see a card come back by themselves.
    const bool missing =
        vendor == Vendor::kNvidia && std::ranges::any_of(node.gpus, [](const Gpu& gpu) {
          return gpu.vendor == Vendor::kNvidia && !gpu.index;
        });
    if (supervisor.SetSearching(missing)) wake_.After(0s);
  }
}

wire::GpuInventory Sampler::CallRoll() const {
  return {PresentGpus(supervisors_, AwaitedVendors()), machine_.sysroot, machine_.device_root};
}

void Sampler::Attend(const std::set<std::string>& uuids) {
  for (const auto& [vendor, branch] : branches_) branch->supervisor.Attend(uuids);
}

void Sampler::Hurry() {
  for (const auto& [vendor, branch] : branches_) branch->supervisor.Hurry();
  wake_.After(0s);
}

void Sampler::ReadEverything() {
  for (const auto& [vendor, branch] : branches_) branch->supervisor.ReadEverythingNext();
  Hurry();
}

void Sampler::Detach(const std::set<Vendor>& vendors) {
  detached_ = vendors;
  for (const auto& [vendor, branch] : branches_)
    branch->supervisor.SetDetached(vendors.contains(vendor), Now());
  Advance();
}

bool Sampler::HasLetGo() const {
  return std::ranges::all_of(supervisors_, [&](const auto& entry) {
    return !detached_.contains(entry.first) || entry.second->ProbeCount() == 0;
  });
}

std::vector<wire::DriverInventory> Sampler::Drivers() const {
  std::vector<wire::DriverInventory> drivers;
  for (const auto& [vendor, supervisor] : supervisors_) {
    const DriverStatus& status = supervisor->Driver();
    drivers.push_back({vendor, status.state, status.version, status.message, status.library_version,
                       status.simulation});
    for (const Slot& slot : supervisor->Slots())
      drivers.back().gpus.push_back(slot.identity.value_or(Identity()));
  }
  return drivers;
}

void Sampler::StartDetached(std::set<Vendor> vendors, std::vector<wire::DriverInventory> drivers) {
  detached_ = std::move(vendors);
  drivers_before_restart_ = std::move(drivers);
}

bool Sampler::MayBeOpening() const {
  const Supervisor& nvidia = *supervisors_.at(Vendor::kNvidia);
  return nvidia.Driver().state == DriverState::kUnresponsive ||
         std::ranges::any_of(nvidia.Slots(), [](const Slot& slot) {
           return !slot.identity && slot.fault && slot.fault->kind == wire::FaultKind::kHung;
         });
}

bool Sampler::RoundsAreSlow() const {
  return (round_began_at_ && Now() - *round_began_at_ > kLongestWaitForRound) ||
         Now() - slow_round_ended_at_ < kTimeToStaySlow;
}

bool Sampler::WarmingUp() const {
  return std::ranges::any_of(supervisors_, [](const auto& entry) {
    return std::ranges::any_of(entry.second->Slots(), &Slot::warming_up);
  });
}

std::size_t Sampler::ProbeCount() const {
  std::size_t count = 0;
  for (const auto& [vendor, supervisor] : supervisors_) count += supervisor->ProbeCount();
  return count;
}

}  // namespace gpuward::agent
