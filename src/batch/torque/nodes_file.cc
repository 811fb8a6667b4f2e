#include "batch/torque/nodes_file.h"

#include <algorithm>
#include <set>

#include "base/text/strings.h"
#include "base/text/text_file.h"
#include "model/host_list.h"

namespace gpuward::cli::fleet {
namespace {

constexpr std::size_t kLargestFile = std::size_t{16} << 20;
// The server's own limits. It is told in several requests, so they are checked before the first.
constexpr std::int64_t kMaxGpus = 256;
constexpr std::size_t kLongestProperties = 1024;

/// With no spaces left around an equals sign.
std::vector<std::string> WordsIn(std::string line) {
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

Result<int> Count(std::string_view word, std::int64_t most) {
  const auto number = ParseInteger(word.substr(word.find('=') + 1));
  if (number < 0 || number > most)
    return BadInput(fmt::format("{} is not a count of up to {}", Quoted(word), most));
  return static_cast<int>(*number);
}

Result<> ReadLine(const std::vector<std::string>& words, std::set<std::string>& seen,
                  std::vector<Declaration>& all) {
  for (const std::string& word : words) TRY(CheckNoHiddenSpace(word));
  std::string_view names = words.front();
  if (names.ends_with(":ts")) names.remove_suffix(3);  // A time-shared node.
  const auto hosts = HostList::Parse(names);
  if (!hosts || !hosts->Globs().empty())
    return BadInput(hosts ? Quoted(names) + " is not a node's name" : hosts.error().message);

  Declaration declaration;
  std::optional<int> gpus;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::string key = Lower(word.substr(0, word.find('=')));
    if (!word.contains('=')) {
      declaration.properties.push_back(word);
    } else if (key == "gpus") {
      gpus = TRY(Count(word, kMaxGpus));
    } else if (key == "np") {
      declaration.processors = TRY(Count(word, INT32_MAX));
    } else if (key == "gpu") {
      return BadInput(Quoted(word) + " is not known", "write gpus=");
    }
  }
  if (gpus && Join(declaration.properties, ",").size() > kLongestProperties)
    return BadInput(fmt::format("a node's properties may have {} bytes", kLongestProperties));
  for (const std::string& name : hosts->Names()) {
    if (!seen.insert(name).second) return BadInput(name + " is listed twice");
    if (seen.size() > HostList::kMaxNames)
      return BadInput(fmt::format("over {} nodes", HostList::kMaxNames));
    if (gpus) all.push_back({name, *gpus, declaration.processors, declaration.properties});
  }
  return {};
}

}  // namespace

Result<std::vector<Declaration>> ReadNodesFile(const std::string& path) {
  const std::string text = TRY(ReadTextFile(path, kLargestFile)) + '\n';
  std::vector<Declaration> all;
  std::set<std::string> seen;
  std::string entry;
  for (int number = 0; const std::string_view line : Split(text, '\n')) {
    ++number;
    entry += Trim(line.substr(0, line.find('#')));
    if (entry.ends_with('\\')) {
      entry.back() = ' ';
    } else if (const std::vector<std::string> words = WordsIn(std::exchange(entry, {}));
               !words.empty()) {
      if (const Result<> read = ReadLine(words, seen, all); !read)
        return BadInput(fmt::format("{}:{}: {}", path, number, read.error().message),
                        read.error().hint);
    }
  }
  if (all.empty()) return BadInput(path + " has no node with gpus=");
  return all;
}

}  // namespace gpuward::cli::fleet
