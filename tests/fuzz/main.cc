// One program for all the targets. libFuzzer has `main`, and passes over flags with two dashes.
//
//   --list                   names the targets
//   --replay                 runs every target on its seeds
//   --target=NAME            fuzzes one, or runs it on the files that are named
//   --seeds=DIRECTORY        writes that one's seeds there first

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <span>

#include "base/system/file.h"
#include "base/text/unicode.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

bool (*chosen)(std::string_view) = nullptr;

Targets AllTargets() {
  Targets all;
  for (const auto group : {BaseTargets, ConfigTargets, SnapshotTargets, ProbeTargets, ApiTargets,
                           KubeTargets, CliTargets, CompatTargets}) {
    std::ranges::move(group(), std::back_inserter(all));
  }
  return all;
}

/// Tells whether each had the outcome that it should.
bool Replay(const Target& target, std::span<const std::string> seeds, bool good) {
  bool sound = true;
  for (const std::string& seed : seeds) {
    const std::vector<char> bytes(seed.begin(), seed.end());  // ASan sees a read past its end.
    if (target.run({bytes.data(), bytes.size()}) == good) continue;
    fmt::print(stderr, "{} should {}: {}\n", target.name, good ? "accept" : "refuse",
               Printable(seed));
    sound = false;
  }
  return sound;
}

int ReplayAll(const Targets& targets) {
  bool sound = true;
  for (const Target& target : targets) {
    fmt::print(stderr, "{}\n", target.name);
    REQUIRE(!target.good.empty());
    sound &= Replay(target, target.good, true);
    sound &= Replay(target, target.bad, false);
  }
  return sound ? 0 : 1;
}

void WriteSeeds(const Target& target, const std::string& directory) {
  REQUIRE(MakeDirectories(directory, 0755));
  int number = 0;
  for (const auto* seeds : {&target.good, &target.bad}) {
    for (const std::string& seed : *seeds)
      REQUIRE(ReplaceFile(fmt::format("{}/seed-{}", directory, number++), seed, 0644));
  }
}

/// An exit status, unless libFuzzer is to go on.
std::optional<int> Start(std::span<char* const> arguments) {
  const auto flag = [&](std::string_view name) -> std::optional<std::string> {
    for (const std::string_view argument : arguments) {
      if (argument.starts_with(name)) return std::string(argument.substr(name.size()));
    }
    return std::nullopt;
  };
  const Targets targets = AllTargets();
  if (flag("--replay")) return ReplayAll(targets);
  if (flag("--list")) {
    for (const Target& target : targets) fmt::print("{}\n", target.name);
    return 0;
  }
  const auto target = std::ranges::find(targets, flag("--target=").value_or(""), &Target::name);
  if (target == targets.end()) {
    fmt::print(stderr, "give --replay, or --target= and one of the names that --list prints\n");
    return 2;
  }
  if (const auto directory = flag("--seeds=")) WriteSeeds(*target, *directory);
  chosen = target->run;
  return std::nullopt;
}

}  // namespace
}  // namespace gpuward::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char* const* const* arguments) {
  if (const auto status = gpuward::fuzz::Start({*arguments, *arguments + *count}))
    std::exit(*status);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  gpuward::fuzz::chosen({bytes, size});
  return 0;
}
