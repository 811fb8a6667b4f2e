#include "batch/torque/nodes_file.h"

#include <algorithm>
#include <set>

#include "base/formats/text_file.h"
#include "base/text/strings.h"
#include "model/host_list.h"

namespace gpuward::batch {
namespace {

constexpr std::size_t kMaxFileSize = std::size_t{16} << 20;
// These are the server's limits. The nodes are sent in several requests, so the whole file is
// checked before the first request.
constexpr std::int64_t kMaxGpus = 256;
constexpr std::size_t kMaxPropertiesBytes = 1024;

/// Splits a line into words, treating "key = value" as the one word "key=value".
std::vector<std::string> SplitWords(std::string line) {
  std::ranges::replace(line, '\t', ' ');
  std::vector<std::string> words;
  for (const std::string_view word : Split(line, ' ')) {
    if (word.empty()) continue;
    if (words.empty() || (!word.starts_with('=') && !words.back().ends_with('=')))
      words.emplace_back();
    words.back() += word;
  }
  return words;
}

Result<int> ParseCount(std::string_view word, std::int64_t max) {
  const auto number = ParseInteger(word.substr(word.find('=') + 1));
  if (number < 0 || number > max)
    return BadInput(fmt::format("{} is not a count of up to {}", Quoted(word), max));
  return static_cast<int>(*number);
}

Result<> ReadLine(const std::vector<std::string>& words, std::set<std::string>& seen,
                  std::vector<NodeDeclaration>& all) {
  for (const std::string& word : words) TRY(CheckNoHiddenSpace(word));
  std::string_view names = words.front();
  if (names.ends_with(":ts")) names.remove_suffix(3);  // This suffix marks a time-shared node.
  const auto hosts = HostList::Parse(names);
  if (!hosts || !hosts->Globs().empty())
    return BadInput(hosts ? Quoted(names) + " is not a node's name" : hosts.error().message);

  NodeDeclaration declaration;
  std::optional<int> gpus;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::string key = Lower(word.substr(0, word.find('=')));
    if (!word.contains('=')) {
      declaration.properties.push_back(word);
    } else if (key == "gpus") {
      gpus = TRY(ParseCount(word, kMaxGpus));
    } else if (key == "np") {
      declaration.processors = TRY(ParseCount(word, INT32_MAX));
    } else if (key == "gpu") {
      return BadInput(Quoted(word) + " is not known", "write gpus=");
    }
  }
  if (gpus && Join(declaration.properties, ",").size() > kMaxPropertiesBytes)
    return BadInput(fmt::format("a node's properties may have {} bytes", kMaxPropertiesBytes));
  for (const std::string& name : hosts->Names()) {
    if (!seen.insert(name).second) return BadInput(name + " is listed twice");
    if (seen.size() > HostList::kMaxNames)
      return BadInput(fmt::format("over {} nodes", HostList::kMaxNames));
    if (gpus) all.push_back({name, *gpus, declaration.processors, declaration.properties});
  }
  return {};
}

}  // namespace

Result<std::vector<NodeDeclaration>> ReadNodesFile(const std::string& path) {
  const std::string text = TRY(ReadTextFile(path, kMaxFileSize)) + '\n';
  std::vector<NodeDeclaration> all;
  std::set<std::string> seen;
  std::string entry;
  for (int number = 0; const std::string_view line : Split(text, '\n')) {
    ++number;
    entry += Trim(line.substr(0, line.find('#')));
    if (entry.ends_with('\\')) {
      entry.back() = ' ';
    } else if (const std::vector<std::string> words = SplitWords(std::exchange(entry, {}));
               !words.empty()) {
      if (const Result<> read = ReadLine(words, seen, all); !read)
        return BadInput(fmt::format("{}:{}: {}", path, number, read.error().message),
                        read.error().hint);
    }
  }
  if (all.empty()) return BadInput(path + " has no node with gpus=");
  return all;
}

}  // namespace gpuward::batch
