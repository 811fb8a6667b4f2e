#include "target.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "kube/apiserver/json.h"

namespace gpuward::fuzz {
namespace {

using namespace std::chrono_literals;

bool Skip(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

bool SkipName(std::string_view& text) {
  const std::string_view name = text.substr(
      0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"));
  return !name.empty() && Skip(text, name);
}

bool SkipLabel(std::string_view& text) {
  if (!SkipName(text) || !Skip(text, "=\"")) return false;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_of("\"\\"), text.size()));
    if (!Skip(text, "\\\\") && !Skip(text, "\\\"") && !Skip(text, "\\n")) return Skip(text, "\"");
  }
}

bool IsSample(std::string_view line) {
  if (!SkipName(line)) return false;
  if (Skip(line, "{")) {
    do {
      if (!SkipLabel(line)) return false;
    } while (Skip(line, ","));
    if (!Skip(line, "}")) return false;
  }
  return Skip(line, " ") && (ParseNumber(line) || line == "inf" || line == "-inf" || line == "nan");
}

Gpu SampleGpu(Vendor vendor, int index, int ordinal) {
  Gpu gpu{vendor,
          index,
          ordinal,
          {fmt::format("GPU-{}1111111-2222-3333-4444-555555555555", index), "Model 1",
           fmt::format("0000:1{}:00.0", index), "10de:2330", index}};
  gpu.sample.read_at = 1s;
  gpu.sample.readings[Metric::kUtilization] = 0.25;
  gpu.sample.readings[Metric::kMemoryUsed] = 0x1p30;
  gpu.sample.readings[Metric::kPower] = Absent(Missing::kNotPermitted);
  return gpu;
}

Node MakeSampleNode() {
  Node node{.name = "gpu01",
            .ready = true,
            .taken_at = 1s,
            .max_age = std::chrono::years(40),
            .drivers = {{Vendor::kNvidia, DriverState::kOk, "590.48.01"}},
            .gpus = {SampleGpu(Vendor::kNvidia, 0, 0), SampleGpu(Vendor::kNvidia, 1, 1),
                     SampleGpu(Vendor::kAmd, 2, 0), SampleGpu(Vendor::kIntel, 3, 0)},
            .agent = {.pid = 7, .warnings = {"a warning"}}};
  const Owner pod{OwnerKind::kPod, "uid", "ml", "train-0", "main"};
  const Process process{42, 1, "MIG-aaaaaaaa", 0x1p20, 0.5, "python", 1000, "ada", 1s, {pod}};
  Sample& divided = node.gpus[1].sample;
  divided.compute_mode = ComputeMode::kDefault;
  divided.partitions = {{"MIG-aaaaaaaa", "3g.40gb", 1, 0, divided.readings},
                        {"MIG-bbbbbbbb", "3g.40gb", 2, 0}};
  divided.processes = {process};
  divided.memory_samples = {{1s, "MIG-aaaaaaaa", 0x1p21, {process}}};
  divided.topology = {0, "0-7", {{.remote_pci_address = "0000:10:00.0"}}, {{"GPU-01111111"}}};
  node.gpus[1].claims = {{pod, "MIG-aaaaaaaa", 0x1p30}};
  node.gpus[0].xids = {{79, 1}};
  AddReason(node.gpus[0], {"xid_79", "it fell off the bus", "reboot"});
  node.gpus[2].sample.attributes = {{"render_node", "renderD128"}};
  Sample& tiled = node.gpus[3].sample;
  tiled.tiles = {{tiled.readings}, {}};
  tiled.engines = {{EngineKind::kCompute, 0, 1, 0.5}};
  tiled.notes = {{{Metric::kPower}, "a note"}};
  return node;
}

struct ScratchDirectory {
  ScratchDirectory()
      : path(GetEnvironmentVariable("TMPDIR").value_or("/tmp") + "/gpuward-fuzz-XXXXXX") {
    REQUIRE(mkdtemp(path.data()) != nullptr);
    setenv("TMPDIR", path.c_str(), 1);  // Where dcgmi keeps the groups of anybody but root.
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path;
};

}  // namespace

void Violated(const char* property, const char* file, int line) {
  fmt::print(stderr, "{}:{}: violated: {}\n", file, line, property);
  std::abort();
}

const std::string& Scratch() {
  static const ScratchDirectory directory;
  return directory.path;
}

std::string Put(std::string_view name, std::string_view bytes) {
  std::string path = fmt::format("{}/{}", Scratch(), name);
  if (!Exists(path)) REQUIRE(MakeDirectories(DirectoryOf(path), 0700));
  // ext4 writes a file to disk at once if it has been cut to nothing.
  const Result<Fd> file = Open(path, O_WRONLY | O_CREAT);
  REQUIRE(file && WriteAll(file->Get(), bytes) && ftruncate(file->Get(), std::ssize(bytes)) == 0);
  return path;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const bool is_replacement = text.starts_with("\uFFFD");
    if (TakeCharacter(text) == kReplacementCharacter && !is_replacement) return false;
  }
  return true;
}

bool IsJson(std::string_view text) {
  return text.find('\n') == text.size() - 1 && kube::ParseJson(text);
}

bool IsExposition(std::string_view text) {
  return IsUtf8(text) && std::ranges::all_of(Split(text, '\n'), [](std::string_view line) {
           return line.empty() || line.starts_with("# ") || IsSample(line);
         });
}

const Node& SampleNode() {
  static const Node node = MakeSampleNode();
  return node;
}

}  // namespace gpuward::fuzz
