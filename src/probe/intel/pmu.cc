#include "probe/intel/pmu.h"

#include <algorithm>
#include <utility>

#include "base/sysfs.h"
#include "base/text.h"
#include "base/time.h"

namespace gpuward::probe::intel {
namespace {

EngineKind KindOf(std::uint64_t engine_class) {
  static_assert(static_cast<int>(uapi::EngineClass::kCompute) ==
                static_cast<int>(EngineKind::kCompute));
  return static_cast<EngineKind>(
      std::min(engine_class, static_cast<std::uint64_t>(EngineKind::kOther)));
}

/// i915 puts the address in the name only for a discrete card.
std::string DirectoryOfPmu(const drm::Card& card, const std::string& sysroot) {
  std::string address = card.pci_address;
  std::ranges::replace(address, ':', '_');
  const std::string plain =
      fmt::format("{}/sys/bus/event_source/devices/{}", sysroot, Word(card.driver));
  const std::string named = plain + "_" + address;
  return card.IsIntegrated() && !Exists(named) ? plain : named;
}

}  // namespace

struct Pmu::Source {
  drm::Outcome<Fd> Open(std::uint64_t event) const { return drm::OpenCounter(type, event, cpu); }

  std::string events;
  std::uint32_t type;
  int cpu;
};

std::expected<Pmu, Pmu::Lack> Pmu::Open(const drm::Card& card, const std::string& sysroot,
                                        const RenderNode& node, const Gts& gts) {
  const Lack none{Missing::kNotSupported, "This kernel has no perf PMU for the GPU's engines."};
  const std::string directory = DirectoryOfPmu(card, sysroot);
  const auto type = ParseUnsigned(ReadAttribute(directory + "/type"));
  const bool xe = card.driver == Interface::kXe;
  if (!type || (xe && !Exists(directory + "/events/engine-active-ticks")))
    return std::unexpected(none);
  if (xe && !node.Obstacle().empty()) {
    return std::unexpected(Lack{Missing::kNotPermitted,
                                "The perf PMU needs the list of engines, but " + node.Obstacle()});
  }
  const std::string cpus = ReadAttribute(directory + "/cpumask");
  const Source source{directory + "/events", static_cast<std::uint32_t>(*type),
                      NumberAfter("", cpus.substr(0, cpus.find_first_of(",-"))).value_or(0)};

  Pmu pmu;
  const drm::Outcome<> added = xe ? pmu.AddXe(source, node, gts) : pmu.AddI915(source);
  if (!added && (added.error() == EACCES || added.error() == EPERM)) {
    return std::unexpected(Lack{Missing::kNotPermitted, "The perf PMU needs CAP_PERFMON."});
  }
  if (!added) {
    return std::unexpected(
        Lack{drm::MissingFor(added.error()),
             FailWithCode(added.error(), "The perf PMU cannot be opened").error().message + "."});
  }
  if (pmu.counters_.empty()) return std::unexpected(none);
  std::ranges::sort(pmu.counters_, {}, [](const Counter& c) {
    return std::tuple(c.engine.tile, c.engine.kind, c.engine.instance);
  });
  return pmu;
}

drm::Outcome<> Pmu::AddI915(const Source& source) {
  for (const std::string& name : ListDirectory(source.events)) {
    if (!name.ends_with("-busy")) continue;
    const std::string text = ReadAttribute(fmt::format("{}/{}", source.events, name));
    const auto event = ParseUnsigned(UeventValue(text, "config"), 16);
    if (!event) continue;
    const Engine engine{KindOf(*event >> uapi::i915::kClassShift & 0xFF),
                        static_cast<int>(*event >> uapi::i915::kInstanceShift & 0xFF)};
    counters_.push_back({engine, TRY(source.Open(*event))});
  }
  return {};
}

drm::Outcome<> Pmu::AddXe(const Source& source, const RenderNode& node, const Gts& gts) {
  using namespace uapi::xe;
  for (const uapi::xe::Engine& engine : TRY(node.Engines())) {
    const auto engine_class = static_cast<std::uint64_t>(engine.engine_class);
    const std::uint64_t which = std::uint64_t{engine.gt} << kGtShift | engine_class << kClassShift |
                                std::uint64_t{engine.instance} << kInstanceShift;
    Fd busy = TRY(source.Open(which | kActiveTicks));
    Fd whole = TRY(source.Open(which | kTotalTicks));
    counters_.push_back({{KindOf(engine_class), engine.instance, gts.TileOf(engine.gt)},
                         std::move(busy),
                         std::move(whole)});
  }
  return {};
}

std::expected<std::vector<Engine>, Missing> Pmu::Read() {
  std::vector<Engine> engines;
  for (Counter& counter : counters_) {
    const auto busy = drm::ReadCounter(counter.busy);
    const drm::Outcome<std::uint64_t> whole =
        counter.whole ? drm::ReadCounter(counter.whole) : SinceBoot().count();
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
