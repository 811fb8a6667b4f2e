// The targets of src/base and src/model.

#include <algorithm>
#include <cmath>

#include "base/formats/json.h"
#include "base/formats/json_writer.h"
#include "base/formats/text_file.h"
#include "base/formats/yaml.h"
#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "base/time/timestamp.h"
#include "host/nvidia_files.h"
#include "host/procfs.h"
#include "host/sysfs.h"
#include "model/host_list.h"
#include "model/selector.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;

bool Text(std::string_view input) {
  const std::string clean = NormalizeText(input);
  REQUIRE(!clean.contains('\r'));
  REQUIRE(CheckUtf8(clean, "file").has_value() == (IsUtf8(input) && !input.contains('\0')));

  const std::string shown = Printable(input);
  REQUIRE(IsUtf8(shown) && Printable(shown) == shown && !shown.contains('\x1b'));
  const std::size_t width = input.size() / 2;
  REQUIRE(DisplayWidth(TruncateToWidth(shown, width)) <= width);

  JsonWriter json;
  json.Value(input);
  const Result<DocumentValue> read = ParseJson(std::move(json).Finish(), "file");
  REQUIRE(read && (read->text == input) == IsUtf8(input));
  return IsUtf8(input);
}

bool Numbers(std::string_view input) {
  REQUIRE(FromHex(Hex(input)) == input);
  if (const auto bytes = FromHex(input)) REQUIRE(bytes->size() * 2 == input.size());
  if (const auto whole = ParseInteger(input))
    REQUIRE(ParseNumber(input) == static_cast<double>(*whole));

  const auto number = ParseNumber(input);
  if (!number) return false;
  std::string written;
  AppendNumber(written, *number);
  REQUIRE(ParseNumber(written) == number);
  return true;
}

bool Duration(std::string_view input) {
  const auto duration = ParseDuration(input);
  if (!Accepted(duration)) return false;
  REQUIRE(*duration >= 0s && *duration <= std::chrono::years(100));
  const auto again = ParseDuration(fmt::format("{}s", Seconds(*duration)));
  // A duration's units take no exponent.
  REQUIRE(*duration < 1ms || (again && std::chrono::abs(*again - *duration) < 1us));
  return true;
}

bool Amount(std::string_view input) {
  const Result<Quantity> quantity = ParseQuantity(input);
  if (!Accepted(quantity)) return false;
  REQUIRE(quantity->value >= 0 && quantity->value <= 0x1p64);
  const Result<Quantity> louder = ParseQuantity(" " + Upper(input));
  REQUIRE(louder && louder->value == quantity->value && louder->unit == quantity->unit);
  return true;
}

bool Moment(std::string_view input) {
  constexpr WallTime kNow(1'798'209'000s);
  constexpr WallTime kLast = std::chrono::sys_days(2200y / 1 / 1);
  const Result<WallTime> time = ParseTimestamp(input, kNow);
  if (!Accepted(time)) return false;
  // A zone can take it past either end.
  REQUIRE(*time > WallTime(-24h) && *time < kLast + 24h);
  if (*time >= WallTime() && *time < kLast)
    REQUIRE(ParseTimestamp(FormatTime(*time), {}) == floor<std::chrono::milliseconds>(*time));
  return true;
}

void CheckTree(const DocumentValue& value, int depth, std::ptrdiff_t lines) {
  REQUIRE(depth <= 64 && value.line >= 1 && value.line <= lines);
  REQUIRE(IsUtf8(value.key) && IsUtf8(value.text));
  for (const DocumentValue& child : value.children) {
    REQUIRE(value.kind == DocumentValue::Kind::kList || value.Find(child.key) == &child);
    CheckTree(child, depth + 1, lines);
  }
}

bool YamlDocument(std::string_view input) {
  const Result<DocumentValue> document = ParseYaml(input, "file");
  if (!AcceptedFile(document, "file:")) return false;
  CheckTree(*document, 0, std::ssize(input) + 1);
  return true;
}

bool JsonDocument(std::string_view input) {
  const Result<DocumentValue> document = ParseJson(input, "file");
  if (!AcceptedFile(document, "file:")) return false;
  CheckTree(*document, 0, std::ranges::count(input, '\n') + 1);
  return true;
}

bool KernelFiles(std::string_view input) {
  const std::string_view text = AttributeText(input);
  REQUIRE(!text.contains('\0') && text == Trim(text));
  REQUIRE(!UeventValue(text, "DRIVER").contains('\n'));
  REQUIRE(NumberAfter("card", text).value_or(0) >= 0);

  Put("proc/driver/nvidia-caps/mig-minors", input);
  for (const std::string& file : MigCapabilities(Scratch() + "/proc").FilesOf(0, 1, 0)) {
    constexpr std::string_view kStart = "/dev/nvidia-caps/nvidia-cap";
    REQUIRE(file.starts_with(kStart) && ParseInteger(file.substr(kStart.size())));
  }
  return !text.empty();
}

// The input is also the process's name, which its owner chooses.
bool ProcessStatFile(std::string_view input) {
  Put("proc/1/stat",
      fmt::format("1 ({}) S 7 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 0 0 0\n", input.substr(0, 64)));
  const auto named = ReadProcessStat(Scratch() + "/proc/1");
  REQUIRE(named && named->parent == 7 && named->started_at == 0s);

  Put("proc/1/stat", input);
  return ReadProcessStat(Scratch() + "/proc/1").has_value();
}

bool ProcessStatus(std::string_view input) {
  std::string name(input.substr(0, 64));
  std::erase(name, '\n');  // The kernel escapes it.
  REQUIRE(RealUid(fmt::format("Name:\t{}\nUid:\t7\t0\t0\t0\n", name)) == 7U);

  const auto uid = RealUid(input);
  REQUIRE(!uid || input.contains(std::to_string(*uid)));
  return uid.has_value();
}

bool Selectors(std::string_view input) {
  if (const auto address = CanonicalPciAddress(input))
    REQUIRE(CanonicalPciAddress(*address) == address);

  const auto selectors = ParseSelectors(input);
  if (!Accepted(selectors)) return false;
  for (const Selector& selector : *selectors) {
    REQUIRE(0 <= selector.first && selector.first <= selector.last);
    REQUIRE(selector.last <= kMaxGpuIndex);
    REQUIRE(ParseSelectors(selector.text) == std::vector{selector});
  }
  const std::vector<Gpu> chosen = SelectGpus(SampleNode().gpus, *selectors);
  REQUIRE(!CheckEachMatches(*selectors, SampleNode().gpus) || !chosen.empty());
  REQUIRE(SelectGpus(chosen, *selectors).size() == chosen.size());
  return true;
}

bool Hosts(std::string_view input) {
  const auto list = HostList::Parse(input);
  if (!Accepted(list)) return false;
  const std::vector<std::string>& names = list->Names();
  REQUIRE(names.size() <= HostList::kMaxNames && names.size() + list->Globs().size() > 0);
  if (names.empty()) return true;
  const std::vector first(names.begin(), names.begin() + std::min(std::ssize(names), 20Z));
  REQUIRE(std::ranges::all_of(first, IsNodeName) && list->Covers(names.back()));
  const auto again = HostList::Parse(Join(first, ","));
  REQUIRE(again && again->Names() == first);
  return true;
}

}  // namespace

Targets BaseTargets() {
  return {
      {"text",
       Text,
       {"\uFEFFa\r\n\u00A0b\x1b[0m\u202E\u4E2D\U0001F600\"\\"},
       {"\xFF\xFE=\xD8\x00\xDE\n\x00"s, "\xED\xA0\x80", "\xC0\x80"}},
      {"numbers", Numbers, {" 12 ", "-0.5e3", "9223372036854775807"}, {"inf", "1e999", "YWI="}},
      {"duration", Duration, {"1.5", "1h30m", "2 hours and 250ms"}, {"-1", "9999w", "1h30"}},
      {"quantity", Amount, {"50%", "40 GiB", "1980MHz", "85°C", "0x44"}, {"-1W", "1e19"}},
      {"moment",
       Moment,
       {"2026-12-25T14:30:00.5+01:00", "yesterday 14:30", "@1798209000", "now-2 hours ago"},
       {"2026-02-30", "24:00"}},
      {"yaml",
       YamlDocument,
       {"a: &x [1, &y {b: 'c'}]\nd: {<<: *y}\ne:\n  - \"f\\n\"\n  - |\n    g\n---\n", "a: b\n  c"},
       {"a: 1\na: 2", "a: &x [*x]", "a: !b c", "a: 'b\n", "a:\n\tb: c", "a\n---\nb", ","}},
      {"json",
       JsonDocument,
       {"{\"a\": [1.5, null, true],\n\"b\": {\"c\": \"\\ud83d\\ude00\"}}\n"},
       {R"({"a": 1, "a": 2})", "{}\n{}", "[1,]"}},
      {"kernel_files",
       KernelFiles,
       {"DRIVER=xe\nPCI_ID=8086:56A0\n", "card1\n", "gpu0/gi1/access 12\ngpu0/gi1/ci0/access 13\n"},
       {" \n\0a"s}},
      {"process_stat",
       ProcessStatFile,
       {"9 (a) b) R 1 9 9 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 4711 0 0\n"},
       {") R 1 2"}},
      {"proc_status",
       ProcessStatus,
       {"Name:\ta\nUid:\t1000\t0\t0\t0\n"},
       {"Name:\tUid:\t0\n", "\nUid:\t4294967296\n"}},
      {"selectors",
       Selectors,
       {"0-3, nvidia:1,intel:*,all,visible", "GPU-01111111,MIG-aaaaaaaa", "0000:10:00.0",
        "10de:2330,name:Mod*[0-9]"},
       {"", "3-1", "1024", "GPU-0"}},
      {"host_list", Hosts, {"gpu[01-03,7],rack[1-2]-n[1-2] login*", "all"}, {"a[2-1]", "a[", "-a"}},
  };
}

}  // namespace gpuward::fuzz
