#include "probe/intel/pmu.h"

#include <algorithm>
#include <utility>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/sysfs.h"

namespace gpuward::probe::intel {
namespace {

EngineKind KindOf(std::uint64_t engine_class) {
  static_assert(static_cast<int>(uapi::EngineClass::kCompute) ==
                static_cast<int>(EngineKind::kCompute));
  return static_cast<EngineKind>(
      std::min(engine_class, static_cast<std::uint64_t>(EngineKind::kOther)));
}

std::string AddressAt(const std::string& link) {
  const std::string target = LinkTarget(link);
  return target.substr(target.rfind('/') + 1);
}

/// Returns the path of the link to a virtual function. Virtual functions are numbered from 1.
std::string LinkToFunction(const std::string& physical_device, int number) {
  return fmt::format("{}/virtfn{}", physical_device, number - 1);
}

/// Returns a virtual function's number. Returns nothing if no physical function is visible, as in a
/// virtual machine.
std::optional<int> FunctionNumberOf(const drm::Card& card) {
  const std::string physical = card.device + "/physfn";
  for (const int index : NumberedEntries(physical, "virtfn")) {
    if (AddressAt(LinkToFunction(physical, index + 1)) == card.pci_address) return index + 1;
  }
  return std::nullopt;
}

drm::SystemResult<std::uint64_t> SumOf(const std::vector<Fd>& counters) {
  std::uint64_t sum = 0;
  for (const Fd& counter : counters) sum += TRY(drm::ReadCounter(counter));
  return sum;
}

/// i915 puts the address in the name only for a discrete card.
std::string DirectoryOfPmu(const drm::Card& card, std::string address, const std::string& sysroot) {
  std::ranges::replace(address, ':', '_');
  const std::string plain =
      fmt::format("{}/sys/bus/event_source/devices/{}", sysroot, EnumName(card.driver));
  const std::string named = plain + "_" + address;
  return card.IsIntegrated() && !Exists(named) ? plain : named;
}

}  // namespace

std::optional<std::pair<std::uint64_t, Engine>> ParseBusyEvent(std::string_view text) {
  const auto event = ParseUnsigned(UeventValue(text, "config"), 16);
  if (!event) return std::nullopt;
  return std::pair(*event, Engine{KindOf(*event >> uapi::i915::kClassShift & 0xFF),
                                  static_cast<int>(*event >> uapi::i915::kInstanceShift & 0xFF)});
}

int FirstCpuIn(std::string_view list) {
  return NumberAfter("", list.substr(0, list.find_first_of(",-"))).value_or(0);
}

struct Pmu::EventSource {
  drm::SystemResult<Fd> Open(std::uint64_t event) const {
    return drm::OpenCounter(type, event, cpu);
  }

  std::string events;
  std::uint32_t type;
  int cpu;
  int first_function;
  int last_function;
};

std::expected<Pmu, Pmu::Unavailable> Pmu::Open(const drm::Card& card, const std::string& sysroot,
                                               const RenderNode& node, const Gts& gts) {
  const Unavailable none{Missing::kNotSupported,
                         "This kernel has no perf PMU for the GPU's engines."};
  const bool xe = card.driver == DriverInterface::kXe;
  // A virtual function has no PMU. On xe, the physical function's PMU counts each function
  // separately.
  const std::string physical = AddressAt(card.device + "/physfn");
  const std::optional<int> function = FunctionNumberOf(card);
  if (!physical.empty() && !(xe && function)) return std::unexpected(none);
  const std::string directory =
      DirectoryOfPmu(card, function ? physical : card.pci_address, sysroot);
  const auto type = ParseUnsigned(ReadAttribute(directory + "/type"));
  if (!type || (xe && !Exists(directory + "/events/engine-active-ticks")))
    return std::unexpected(none);
  if (xe && !node.OpenFailure().empty()) {
    return std::unexpected(
        Unavailable{Missing::kNotPermitted,
                    "The perf PMU needs the list of engines, but " + node.OpenFailure()});
  }

  Pmu pmu;
  if (xe && !function) {
    pmu.physical_device_ = card.device;
    pmu.virtual_functions_ = static_cast<int>(NumberedEntries(card.device, "virtfn").size());
  }
  const EventSource source{directory + "/events", static_cast<std::uint32_t>(*type),
                           FirstCpuIn(ReadAttribute(directory + "/cpumask")), function.value_or(0),
                           function.value_or(pmu.virtual_functions_)};
  const drm::SystemResult<> added = xe ? pmu.AddXe(source, node, gts) : pmu.AddI915(source);
  if (!added && (added.error() == EACCES || added.error() == EPERM)) {
    return std::unexpected(Unavailable{Missing::kNotPermitted, "The perf PMU needs CAP_PERFMON."});
  }
  if (!added) {
    return std::unexpected(Unavailable{
        drm::MissingFor(added.error()),
        FailWithSystemCode(added.error(), "The perf PMU cannot be opened").error().message + "."});
  }
  if (pmu.counters_.empty()) return std::unexpected(none);
  std::ranges::sort(pmu.counters_, {}, [](const Counter& c) {
    return std::tuple(c.engine.tile, c.engine.kind, c.engine.instance);
  });
  return pmu;
}

drm::SystemResult<> Pmu::AddI915(const EventSource& source) {
  for (const std::string& name : ListDirectory(source.events)) {
    if (!name.ends_with("-busy")) continue;
    const auto event = ParseBusyEvent(ReadAttribute(fmt::format("{}/{}", source.events, name)));
    if (!event) continue;
    Fd busy = TRY(source.Open(event->first));
    counters_.emplace_back(Counter{event->second}).busy.push_back(std::move(busy));
  }
  return {};
}

drm::SystemResult<> Pmu::AddXe(const EventSource& source, const RenderNode& node, const Gts& gts) {
  using namespace uapi::xe;
  for (const uapi::xe::Engine& engine : TRY(node.Engines())) {
    const auto engine_class = static_cast<std::uint64_t>(engine.engine_class);
    const std::uint64_t which = std::uint64_t{engine.gt} << kGtShift | engine_class << kClassShift |
                                std::uint64_t{engine.instance} << kInstanceShift;
    Counter counter{{KindOf(engine_class), engine.instance, gts.TileOf(engine.gt)}};
    // Each function's total covers only its share of the time, so the totals add up to the card's
    // total.
    for (int function = source.first_function; function <= source.last_function; ++function) {
      const std::uint64_t whose = static_cast<std::uint64_t>(function) << kFunctionShift;
      counter.busy.push_back(TRY(source.Open(which | whose | kActiveTicks)));
      counter.whole.push_back(TRY(source.Open(which | whose | kTotalTicks)));
    }
    counters_.push_back(std::move(counter));
  }
  return {};
}

// Reading sriov_numvfs would wait for the device's lock.
bool Pmu::IsOutdated() const {
  if (physical_device_.empty()) return false;
  const auto has = [&](int number) { return Exists(LinkToFunction(physical_device_, number)); };
  return has(virtual_functions_ + 1) || (virtual_functions_ > 0 && !has(virtual_functions_));
}

std::expected<std::vector<Engine>, Missing> Pmu::Read() {
  std::vector<Engine> engines;
  for (Counter& counter : counters_) {
    const auto busy = SumOf(counter.busy);
    const drm::SystemResult<std::uint64_t> whole =
        counter.whole.empty() ? SinceBoot().count() : SumOf(counter.whole);
    if (!busy || !whole) return std::unexpected(Missing::kError);
    const auto before = std::exchange(counter.counts, {{*busy, *whole}});
    if (!before || *busy < before->first || *whole <= before->second) continue;
    const double share =
        static_cast<double>(*busy - before->first) / static_cast<double>(*whole - before->second);
    counter.engine.utilization_ratio = ShareOfTime(share);
    engines.push_back(counter.engine);
  }
  if (engines.size() < counters_.size()) return std::unexpected(Missing::kStale);
  return engines;
}

}  // namespace gpuward::probe::intel
