#include "batch/slurm/config_files.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/text_file.h"

namespace gpuward::cli {
namespace {

constexpr std::size_t kMaxNames = 100'000;
constexpr std::size_t kLongestName = 255;
constexpr int kMaxFiles = 256;
constexpr std::size_t kLargestFile = std::size_t{16} << 20;

using Settings = std::map<std::string, std::string>;

Failure TooMany() { return BadInput(fmt::format("a list has over {} names", kMaxNames)); }
Failure TooLong() { return BadInput(fmt::format("a name has over {} bytes", kLongestName)); }

Result<std::vector<std::string>> ExpandRanges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : Split(ranges, ',')) {
    const std::string_view low = Trim(range.substr(0, range.find('-')));
    const auto first = ParseUnsigned(low);
    const auto last = ParseUnsigned(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first) return BadInput(Quoted(range) + " is not a range");
    if (*last - *first >= kMaxNames - numbers.size()) return TooMany();
    if (low.size() > kLongestName) return TooLong();
    for (std::uint64_t step = 0; step <= *last - *first; ++step)
      numbers.push_back(fmt::format("{:0{}}", *first + step, low.size()));
  }
  return numbers;
}

/// Removes the first entry from the list, and gives its names if there is `room` for them.
Result<std::vector<std::string>> TakeEntry(std::string_view& list, std::size_t room) {
  std::vector<std::string> names{""};
  std::string shared;  // What follows in every name. Adding it piece by piece would take seconds.
  for (std::size_t longest = 0; !list.empty() && !list.starts_with(',');) {
    const bool ranges = list.starts_with('[');
    const std::string_view piece = list.substr(0, list.find_first_of(ranges ? "]" : "[,"));
    if (ranges && piece.size() == list.size()) return BadInput("a [ has no ]");
    list.remove_prefix(piece.size() + (ranges ? 1 : 0));
    std::vector parts{std::string(piece)};
    if (ranges) parts = TRY(ExpandRanges(piece.substr(1)));
    if (names.size() * parts.size() > room) return TooMany();
    longest += std::ranges::max(parts, {}, &std::string::size).size();
    if (longest > kLongestName) return TooLong();
    if (parts.size() == 1) {
      shared += parts.front();
      continue;
    }
    for (std::string& start : std::exchange(names, {})) {
      start += shared;
      for (const std::string& part : parts) names.push_back(start + part);
    }
    shared.clear();
  }
  for (std::string& name : names) name += shared;
  return names;
}

/// Keys are in lower case. Slurm allows spaces around the = and quotes around a value.
Result<Settings> ParseLine(std::string_view line) {
  Settings settings;
  while (!(line = Trim(line)).empty()) {
    const std::size_t equals = line.find('=');
    const std::string_view key = Trim(line.substr(0, equals));
    if (equals == std::string_view::npos || key.find_first_of(" \t") != std::string_view::npos)
      return BadInput(Quoted(key) + " is not KEY=VALUE");
    line = Trim(line.substr(equals + 1));
    const bool quoted = line.starts_with('"');
    line.remove_prefix(quoted ? 1 : 0);
    const std::string_view value = line.substr(0, line.find_first_of(quoted ? "\"" : " \t"));
    line.remove_prefix(std::min(value.size() + 1, line.size()));
    TRY(CheckNoHiddenSpace(key));
    if (!quoted) TRY(CheckNoHiddenSpace(value));
    settings[Lower(key)] = value;
  }
  return settings;
}

/// What `Include` goes by, in a file and in all that it includes.
struct Includes {
  std::string PathOf(std::string_view name) const {
    std::string path = name.starts_with('/') ? "" : directory + "/";
    for (std::size_t at = 0; (at = name.find("%c")) != std::string_view::npos;) {
      path.append(name.substr(0, at)).append(cluster);
      name.remove_prefix(at + 2);
    }
    return path.append(name);
  }

  std::string directory;
  std::string cluster = {};
  int files = 0;
};

/// Visits each line that is not blank, with comments removed and continuations joined.
Result<> ForEachLine(const std::string& path,
                     const std::function<Result<>(std::string_view)>& visit, Includes& includes) {
  if (++includes.files > kMaxFiles)
    return BadInput(fmt::format("over {} files are included", kMaxFiles));
  const std::string text = CleanText(TRY(ReadFile(path, kLargestFile))) + '\n';
  TRY(CheckNoNul(text, path));  // Slurm takes comments in any encoding, so they are no error here.
  const auto take = [&](std::string_view line) {
    if (Lower(line.substr(0, line.find_first_of(" \t"))) != "include")
      return line.empty() ? Result<>() : visit(line);
    if (line.contains('*')) return Result<>();  // Slurm passes over a pattern.
    return ForEachLine(includes.PathOf(Trim(line.substr(7))), visit, includes);
  };
  std::string whole;
  for (int number = 0; const std::string_view line : Split(text, '\n')) {
    ++number;
    whole += line.substr(0, line.find('#'));
    whole.erase(whole.find_last_not_of(" \t") + 1);
    if (whole.ends_with('\\')) {
      whole.pop_back();
    } else if (const Result<> taken = take(Trim(std::exchange(whole, {}))); !taken) {
      return BadInput(fmt::format("{}:{}: {}", path, number, taken.error().message),
                      taken.error().hint);
    }
  }
  return {};
}

Result<bool> Names(const std::string& list, const std::string& node) {
  return std::ranges::count(TRY(ExpandHostList(list)), node) > 0;
}

/// "gpu:a100:2,gpu:l4:1,mps:100". Empty if it cannot be found.
std::string GresOfNode(const std::string& slurm_conf, const std::string& node) {
  std::string usual;
  std::string found;
  Includes includes{DirectoryOf(slurm_conf)};
  std::ignore = ForEachLine(
      slurm_conf,
      [&](std::string_view line) -> Result<> {
        if (Lower(line).starts_with("clustername"))
          includes.cluster = Lower(TRY(ParseLine(line))["clustername"].substr(0, kLongestName));
        if (!Lower(line).starts_with("nodename")) return {};
        Settings settings = TRY(ParseLine(line));
        const std::string gres = settings.contains("gres") ? settings["gres"] : usual;
        if (Lower(settings["nodename"]) == "default") usual = gres;
        if (TRY(Names(settings["nodename"], node))) found = gres;
        return {};
      },
      includes);
  return found;
}

struct TypedGpu {
  std::string type;
  std::vector<std::string> files;
};

std::vector<GpuCount> CountsIn(const std::string& gres) {
  std::vector<GpuCount> counts;
  const std::string lower = Lower(gres);
  for (const std::string_view entry : Split(lower, ',')) {
    auto parts = Split(entry, ':');  // gpu[:TYPE][:no_consume][:COUNT]
    std::erase(parts, "no_consume");
    if (parts.empty() || parts.front() != "gpu") continue;
    const auto count = ParseUnsigned(parts.back());
    const std::string_view type = parts.size() > (count ? 2 : 1) ? parts[1] : "";
    counts.push_back({std::string(type), count.value_or(1)});
  }
  return counts;
}

std::vector<std::vector<std::string>> InSlurmsOrder(std::vector<TypedGpu> gpus,
                                                    const std::vector<GpuCount>& counts) {
  std::vector<std::vector<std::string>> ordered;
  for (const auto& [type, count] : counts) {
    for (std::uint64_t left = count; TypedGpu & gpu : gpus) {
      if (left == 0 || gpu.files.empty() || (!type.empty() && gpu.type != type)) continue;
      ordered.push_back(std::exchange(gpu.files, {}));
      --left;
    }
  }
  if (ordered.empty()) std::ranges::transform(gpus, std::back_inserter(ordered), &TypedGpu::files);
  return ordered;
}

}  // namespace

Result<GresFile> ReadGresFile(const std::string& path, const std::string& slurm_conf,
                              const std::string& node) {
  std::vector<TypedGpu> gpus;
  std::string detection;
  std::optional<std::string> own_detection;
  Includes included{DirectoryOf(path)};
  std::size_t named_files = 0;
  TRY(ForEachLine(
      path,
      [&](std::string_view line) -> Result<> {
        Settings settings = TRY(ParseLine(line));
        const bool named = settings.contains("nodename");
        if (named && !TRY(Names(settings["nodename"], node))) return {};
        if (settings.contains("autodetect"))
          (named ? own_detection.emplace() : detection) = Lower(settings["autodetect"]);
        if (Lower(settings["name"]) != "gpu") return {};
        const std::string type = Lower(settings["type"]);
        if (type.size() > kLongestName) return TooLong();
        if (settings.contains("multiplefiles")) {
          gpus.push_back({type, TRY(ExpandHostList(settings["multiplefiles"]))});
          named_files += gpus.back().files.size();
        }
        const std::vector<std::string> files =
            TRY(ExpandHostList(settings["file"] + settings["files"]));
        for (const std::string& file : files) gpus.push_back({type, {file}});
        named_files += files.size();
        return named_files > kMaxNames ? BadInput(fmt::format("over {} device files", kMaxNames))
                                       : Result<>();
      },
      included));
  detection = own_detection.value_or(detection);
  const std::vector<GpuCount> counts = CountsIn(GresOfNode(slurm_conf, node));
  return GresFile{InSlurmsOrder(std::move(gpus), counts), detection == "off" ? "" : detection,
                  counts};
}

Result<std::vector<std::string>> ExpandHostList(std::string_view list) {
  std::vector<std::string> all;
  while (!list.empty()) {
    if (list.starts_with(',')) {
      list.remove_prefix(1);
    } else {
      std::ranges::move(TRY(TakeEntry(list, kMaxNames - all.size())), std::back_inserter(all));
    }
  }
  return all;
}

}  // namespace gpuward::cli
