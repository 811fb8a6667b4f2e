// Implements `nvidia-smi dmon`, which prints a row of readings for each GPU at an interval.

#include <cmath>

#include "compat/gpm_metrics.h"
#include "compat/quantity.h"
#include "compat/smi/commands/scrolling_table.h"

namespace gpuward::compat::smi {
namespace {

using enum Metric;

constexpr const char* kHelp = R"(nvidia-smi dmon [OPTION]...

Prints a row of readings for each GPU at an interval.

    -i, --id=IDS            Select GPUs by index, UUID, PCI address or serial number.
    -d, --delay=SECONDS     The interval. The default is 1.
    -c, --count=SAMPLES     Exit after this many samples.
    -s, --select=LETTERS    The columns. The default is puc.
                              p  power and temperatures    m  memory
                              u  utilization               e  ECC errors and PCIe replays
                              c  clocks                    t  PCIe throughput
                              v  power and thermal violations
        --gpm-metrics=IDS   Add GPM metrics: 1 to 7, 9 to 13, 20, 21, 60 and 61.
        --gpm-options=d     Show those metrics for whole GPUs, which is the default.
    -o, --options=LETTERS   Start each row with the date (D) or the time (T).
    -f, --filename=FILE     Write to this file.
        --format=[csv][,noheader][,nounit]
)";

constexpr double kMebi = 1.0 / (1 << 20);

struct ReadingColumn {
  char letter;  ///< The letter with which -s selects the column.
  std::string_view name;
  std::string_view unit;
  Quantity quantity;
  double scale = 1;
};

constexpr auto kColumns = std::to_array<ReadingColumn>({
    {'p', "pwr", "W", kPower},
    {'p', "gtemp", "C", kTemperature},
    {'p', "mtemp", "C", kMemoryTemperature},
    {'u', "sm", "%", kUtilization, kPercent},
    {'u', "mem", "%", kMemoryBusy, kPercent},
    {'u', "enc", "%", kEncoderUtilization, kPercent},
    {'u', "dec", "%", kDecoderUtilization, kPercent},
    {'u', "jpg", "%", kJpegUtilization, kPercent},
    {'u', "ofa", "%", kOpticalFlowUtilization, kPercent},
    {'c', "mclk", "MHz", kMemoryClock, kMegahertz},
    {'c', "pclk", "MHz", kCoreClock, kMegahertz},
    {'v', "pviol", "%", kThrottlePowerCap, kPercent},
    {'v', "tviol", "bool", kThrottleThermal},
    {'m', "fb", "MB", kMemoryUsed, kMebi},
    {'m', "bar1", "MB", kBar1Used, kMebi},
    {'m', "ccpm", "MB", Property::kProtectedMemoryUsed, kMebi},
    {'e', "sbecc", "errs", kEccCorrectedAggregate},
    {'e', "dbecc", "errs", kEccUncorrectedAggregate},
    {'e', "pci", "errs", kPcieReplays},
    {'t', "rxpci", "MB/s", kPcieRx, kMebi},
    {'t', "txpci", "MB/s", kPcieTx, kMebi},
});

CellText CellOf(const gpuward_device& gpu, const ReadingColumn& column) {
  const gpuward_reading reading = column.quantity.ReadFrom(gpu);
  if (reading.status != GPUWARD_OK) return std::nullopt;
  // As in the default table, watts are rounded down and memory is rounded up.
  if (column.unit == "MB") return Mebibytes(reading.value);
  const double value = reading.value * column.scale;
  return fmt::format("{:.0f}", column.unit == "W" ? std::floor(value) : value);
}

/// Adds the columns that the flags select to the table, and returns them.
Result<std::vector<ReadingColumn>> SelectColumns(const Flags& flags, ScrollingTable& table) {
  std::vector<ReadingColumn> columns;
  for (const char letter : TRY(LettersOf(flags, "-s", "pucvmet", "puc"))) {
    for (const ReadingColumn& column : kColumns) {
      if (column.letter != letter) continue;
      columns.push_back(column);
      table.Add({column.name, column.unit});
    }
  }
  if (flags.Value("--gpm-options").value_or("d") != "d") {
    return BadInput("--gpm-options takes only d, because dmon has no rows for MIG instances",
                    "set GPUWARD_COMPAT_FLAT=1 to show each instance as a GPU");
  }
  for (int width = 10; const std::string& id : flags.List("--gpm-metrics")) {
    const auto* row = std::ranges::find(kGpmMetrics, id, [](const GpmMetricRow& each) {
      return std::to_string(std::to_underlying(each.id));
    });
    if (row == kGpmMetrics.end()) {
      return BadInput(fmt::format("gpuward does not read the GPM metric \"{}\"", id),
                      "`nvidia-smi dmon -h` lists the metrics that it reads");
    }
    const char* unit = row->is_rate ? "GPM:MiB/s" : "GPM:%";
    columns.push_back({' ', row->name, unit, row->metric, row->Scale()});
    table.Add({row->name, unit, width});
    width = 9;
  }
  return columns;
}

}  // namespace

Result<Request> ParseDmon(std::span<char* const> arguments) {
  std::vector specs(kScrollingFlags.begin(), kScrollingFlags.end());
  specs.push_back({"--gpm-metrics", FlagSpec::kValue});
  specs.push_back({"--gpm-options", FlagSpec::kValue});
  const Flags flags = TRY(Flags::Parse("dmon", specs, arguments));
  if (flags.Has("-h")) return Request{.help = kHelp};
  Request request = TRY(RepeatingRequest(flags));
  ScrollingTable table = TRY(ScrollingTable::For(flags));
  const auto columns = TRY(SelectColumns(flags, table));
  request.format = [table, columns](const DeviceListing&,
                                    std::span<const ListingEntry> shown) mutable {
    std::string text = table.StartSample();
    for (const auto& [gpu, index] : shown) {
      std::vector<CellText> cells;
      cells.reserve(columns.size());
      for (const ReadingColumn& column : columns) cells.push_back(CellOf(*gpu, column));
      text += table.Row(index, cells);
    }
    return Output{text};
  };
  return request;
}

}  // namespace gpuward::compat::smi
