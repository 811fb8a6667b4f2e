#include "batch/slurm/config_files.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/formats/text_file.h"
#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward::batch {
namespace {

constexpr std::size_t kMaxNames = 100'000;
constexpr std::size_t kMaxNameLength = 255;
constexpr int kMaxFiles = 256;
constexpr std::size_t kMaxFileSize = std::size_t{16} << 20;

using KeyValues = std::map<std::string, std::string>;

Failure TooManyNames() { return BadInput(fmt::format("a list has over {} names", kMaxNames)); }
Failure NameTooLong() { return BadInput(fmt::format("a name has over {} bytes", kMaxNameLength)); }

Result<std::vector<std::string>> ExpandRanges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : Split(ranges, ',')) {
    const std::string_view low = Trim(range.substr(0, range.find('-')));
    const auto first = ParseUnsigned(low);
    const auto last = ParseUnsigned(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first) return BadInput(Quoted(range) + " is not a range");
    if (*last - *first >= kMaxNames - numbers.size()) return TooManyNames();
    if (low.size() > kMaxNameLength) return NameTooLong();
    for (std::uint64_t step = 0; step <= *last - *first; ++step)
      numbers.push_back(fmt::format("{:0{}}", *first + step, low.size()));
  }
  return numbers;
}

/// Removes the first entry from the list, and returns its names. It fails on over `max_names`.
Result<std::vector<std::string>> TakeEntry(std::string_view& list, std::size_t max_names) {
  std::vector<std::string> names{""};
  // Text that is still to be appended to every name. Appending it piece by piece would take
  // seconds.
  std::string shared;
  for (std::size_t max_length = 0; !list.empty() && !list.starts_with(',');) {
    const bool ranges = list.starts_with('[');
    const std::string_view piece = list.substr(0, list.find_first_of(ranges ? "]" : "[,"));
    if (ranges && piece.size() == list.size()) return BadInput("a [ has no ]");
    list.remove_prefix(piece.size() + (ranges ? 1 : 0));
    std::vector parts{std::string(piece)};
    if (ranges) parts = TRY(ExpandRanges(piece.substr(1)));
    if (names.size() * parts.size() > max_names) return TooManyNames();
    max_length += std::ranges::max(parts, {}, &std::string::size).size();
    if (max_length > kMaxNameLength) return NameTooLong();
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

/// Returns the keys in lower case. Slurm allows spaces around the = and quotes around a value.
Result<KeyValues> ParseLine(std::string_view line) {
  KeyValues settings;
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

/// The state that resolves `Include` lines, which a file shares with all files that it includes.
struct IncludeContext {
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
                     const std::function<Result<>(std::string_view)>& visit,
                     IncludeContext& includes) {
  if (++includes.files > kMaxFiles)
    return BadInput(fmt::format("over {} files are included", kMaxFiles));
  const std::string text = NormalizeText(TRY(ReadFile(path, kMaxFileSize))) + '\n';
  // The text need not be UTF-8, because Slurm accepts comments in any encoding.
  TRY(CheckNoNul(text, path));
  const auto process = [&](std::string_view line) {
    if (Lower(line.substr(0, line.find_first_of(" \t"))) != "include")
      return line.empty() ? Result<>() : visit(line);
    if (line.contains('*')) return Result<>();  // Slurm ignores an `Include` with a wildcard.
    return ForEachLine(includes.PathOf(Trim(line.substr(7))), visit, includes);
  };
  std::string whole;
  for (int number = 0; const std::string_view line : Split(text, '\n')) {
    ++number;
    whole += line.substr(0, line.find('#'));
    whole.erase(whole.find_last_not_of(" \t") + 1);
    if (whole.ends_with('\\')) {
      whole.pop_back();
    } else if (const Result<> processed = process(Trim(std::exchange(whole, {}))); !processed) {
      return BadInput(fmt::format("{}:{}: {}", path, number, processed.error().message),
                      processed.error().hint);
    }
  }
  return {};
}

Result<bool> ListContains(const std::string& list, const std::string& node) {
  return std::ranges::count(TRY(ExpandHostList(list)), node) > 0;
}

/// Returns the node's `Gres=`, such as "gpu:a100:2,gpu:l4:1,mps:100", or an empty string.
std::string GresOfNode(const std::string& slurm_conf, const std::string& node) {
  std::string default_gres;
  std::string found;
  IncludeContext includes{DirectoryOf(slurm_conf)};
  std::ignore = ForEachLine(
      slurm_conf,
      [&](std::string_view line) -> Result<> {
        if (Lower(line).starts_with("clustername"))
          includes.cluster = Lower(TRY(ParseLine(line))["clustername"].substr(0, kMaxNameLength));
        if (!Lower(line).starts_with("nodename")) return {};
        KeyValues settings = TRY(ParseLine(line));
        const std::string gres = settings.contains("gres") ? settings["gres"] : default_gres;
        if (Lower(settings["nodename"]) == "default") default_gres = gres;
        if (TRY(ListContains(settings["nodename"], node))) found = gres;
        return {};
      },
      includes);
  return found;
}

struct TypedGpu {
  std::string type;
  std::vector<std::string> files;
};

std::vector<GresCount> CountsIn(const std::string& gres) {
  std::vector<GresCount> counts;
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

std::vector<std::vector<std::string>> InSlurmOrder(std::vector<TypedGpu> gpus,
                                                   const std::vector<GresCount>& counts) {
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
  IncludeContext included{DirectoryOf(path)};
  std::size_t named_files = 0;
  TRY(ForEachLine(
      path,
      [&](std::string_view line) -> Result<> {
        KeyValues settings = TRY(ParseLine(line));
        const bool named = settings.contains("nodename");
        if (named && !TRY(ListContains(settings["nodename"], node))) return {};
        if (settings.contains("autodetect"))
          (named ? own_detection.emplace() : detection) = Lower(settings["autodetect"]);
        if (Lower(settings["name"]) != "gpu") return {};
        const std::string type = Lower(settings["type"]);
        if (type.size() > kMaxNameLength) return NameTooLong();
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
  const std::vector<GresCount> counts = CountsIn(GresOfNode(slurm_conf, node));
  return GresFile{InSlurmOrder(std::move(gpus), counts), detection == "off" ? "" : detection,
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

}  // namespace gpuward::batch
