// Implements `nvidia-smi pmon`, which prints a row for each process at an interval.

#include "compat/smi/commands/scrolling_table.h"
#include "library/stored_tables.h"

namespace gpuward::compat::smi {
namespace {

constexpr const char* kHelp = R"(nvidia-smi pmon [OPTION]...

Prints a row for each process on a GPU at an interval.

    -i, --id=IDS            Select GPUs by index, UUID, PCI address or serial number.
    -d, --delay=SECONDS     The interval. The default is 1.
    -c, --count=SAMPLES     Exit after this many samples.
    -s, --select=LETTERS    The columns: utilization (u), which is the default, or memory (m).
    -o, --options=LETTERS   Start each row with the date (D) or the time (T).
    -f, --filename=FILE     Write to this file.
        --format=[csv][,noheader][,nounit]
)";

constexpr std::array kUtilizationNames{"sm", "mem", "enc", "dec", "jpg", "ofa"};
constexpr std::array kMemoryNames{"fb", "ccpm"};

/// The driver has no sample for an engine that a process did not use, and pmon then shows a dash.
void AppendUtilization(const gpuward_process& process, std::vector<CellText>& cells) {
  const auto append = [&](std::optional<double> ratio, bool was_used) {
    cells.push_back(ratio >= 0 && was_used ? fmt::format("{:.0f}", *ratio * kPercent) : CellText());
  };
  const fb::Process& stored = library::StoredProcess(process);
  const bool computed = process.utilization_ratio > 0 || stored.memory_busy_ratio() > 0;
  append(process.utilization_ratio, computed);
  append(stored.memory_busy_ratio(), computed);
  append(stored.encoder_ratio(), stored.encoder_ratio() > 0);
  append(stored.decoder_ratio(), stored.decoder_ratio() > 0);
  // The agent does not read a process's use of the JPEG and optical flow engines.
  cells.resize(cells.size() + 2);
}

void AppendMemory(const gpuward_process& process, std::vector<CellText>& cells) {
  cells.push_back(Mebibytes(process.memory_used_bytes));
  // A process's protected memory is known only if its whole GPU uses none.
  const bool none =
      library::ReadProperty(*process.device, Property::kProtectedMemoryUsed).value == 0;
  cells.push_back(none ? "0" : CellText());
}

class ProcessMonitor {
 public:
  ProcessMonitor(ScrollingTable table, std::string letters)
      : table_(std::move(table)), letters_(std::move(letters)) {
    // The real tool's header is wider than its rows.
    table_.Add({.name = "pid", .unit = "#", .width = 10, .header_width = 11});
    table_.Add({.name = "type", .unit = "C/G", .width = 5, .header_width = 6});
    for (const char letter : letters_) {
      const bool is_memory = letter == 'm';
      const auto names = is_memory ? std::span<const char* const>(kMemoryNames) : kUtilizationNames;
      for (const char* name : names) table_.Add({name, is_memory ? "MB" : "%"});
      column_count_ += names.size();
    }
    table_.Add({"command", "name", 0});
  }

  Output operator()(const DeviceListing&, std::span<const ListingEntry> shown) {
    std::string text = table_.StartSample();
    for (const ListingEntry& entry : shown) text += RowsOf(entry);
    return {text};
  }

 private:
  std::string RowsOf(const ListingEntry& entry) const {
    const auto listed = ProcessesOn(entry.device);
    std::vector processes(listed.begin(), listed.end());
    std::ranges::sort(processes, {}, &gpuward_process::pid);
    std::string rows;
    for (const gpuward_process* process : processes) {
      if (process->device->reachable != 0) rows += table_.Row(entry.index, CellsOf(*process));
    }
    // A row of dashes means that the GPU is free, so a GPU with unlisted processes gets another.
    std::vector<CellText> cells(column_count_);
    const gpuward_status status = ProcessListStatus(*entry.device);
    if (status != GPUWARD_OK) {
      cells.front() = "N/A";
      cells.back() =
          status == GPUWARD_NOT_PERMITTED ? "[Insufficient Permissions]" : "[Unknown Error]";
    }
    return status != GPUWARD_OK || rows.empty() ? rows + table_.Row(entry.index, cells) : rows;
  }

  std::vector<CellText> CellsOf(const gpuward_process& process) const {
    std::vector<CellText> cells{std::to_string(process.pid),
                                PrintableText(TypeOf(process).c_str())};
    for (const char letter : letters_)
      (letter == 'm' ? AppendMemory : AppendUtilization)(process, cells);
    cells.emplace_back(PrintableText(process.name).value_or("[Not Found]"));
    return cells;
  }

  ScrollingTable table_;
  std::string letters_;
  std::size_t column_count_ = 3;
};

}  // namespace

Result<Request> ParsePmon(std::span<char* const> arguments) {
  const Flags flags = TRY(Flags::Parse("pmon", kScrollingFlags, arguments));
  if (flags.Has("-h")) return Request{.help = kHelp};
  Request request = TRY(RepeatingRequest(flags));
  ScrollingTable table = TRY(ScrollingTable::For(flags));
  request.format = ProcessMonitor(std::move(table), TRY(LettersOf(flags, "-s", "um", "u")));
  request.needs_processes = true;
  return request;
}

}  // namespace gpuward::compat::smi
