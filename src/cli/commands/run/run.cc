#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "api/gpu_documents.h"
#include "api/page.h"
#include "api/usage_documents.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "base/time/elapsed_text.h"
#include "cli/commands/commands.h"
#include "cli/commands/run/gpu_reservation.h"
#include "cli/commands/run/measurement.h"
#include "cli/commands/run/wrapped_command.h"
#include "cli/render/diagnoses.h"
#include "cli/render/report.h"
#include "cli/render/units.h"

namespace gpuward::cli {
namespace {

/// Returns the standard stream that `path` refers to, or -1. Opening such a path again would
/// overwrite the command's output.
int StreamNamed(const std::string& path) {
  if (path.empty()) return STDERR_FILENO;
  if (path == "-") return STDOUT_FILENO;
  struct stat named{};
  struct stat opened{};
  if (stat(path.c_str(), &named) != 0) return -1;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fstat(stream, &opened) == 0 && opened.st_dev == named.st_dev &&
        opened.st_ino == named.st_ino)
      return stream;
  }
  return -1;
}

std::string RunJson(const RunOptions& options, const Measurement::MeasuredRun& run,
                    const GpuReservation& given, int wait_status) {
  JsonWriter json;
  json.Object([&] {
    api::WriteHeading(json, run.node);
    json.Key("command").Array(options.command, [&](const std::string& word) { json.Value(word); });
    json.Key("given_gpus").Array(given.Uuids(), [&](const std::string& uuid) { json.Value(uuid); });
    json.Field("exit_status",
               WIFEXITED(wait_status) ? std::optional(WEXITSTATUS(wait_status)) : std::nullopt);
    json.Field("signal",
               WIFSIGNALED(wait_status) ? std::optional(WTERMSIG(wait_status)) : std::nullopt);
    json.Key("note").TextOrNull(run.note);
    api::WriteSummary(json, run.summary, true);
  });
  return std::move(json).Finish();
}

std::string RunText(const RunOptions& options, const Measurement::MeasuredRun& run,
                    const GpuReservation& given, int wait_status, const Terminal& terminal) {
  constexpr std::size_t kMaxCommandWidth = 60;
  const std::string what = fmt::format(
      "{} {} after {}", TruncateToWidth(Printable(Join(options.command, " ")), kMaxCommandWidth),
      DescribeExit(wait_status), FormatElapsed(run.summary.seconds));
  return ReportTitle(run.node, what, terminal) +
         (given.Names().empty() ? "" : terminal.Wrap("Given " + given.Names())) +
         ShowSummary(run.summary, true, terminal) +
         (run.note.empty() ? "" : terminal.Wrap(run.note, TextStyle::kYellow)) +
         (run.summary.accounts.empty() ? "" : ShowConclusion(ConclusionOf(run.summary), terminal));
}

/// Does not truncate the file yet, so that an old report survives if the command cannot be started.
Result<Fd> OpenReport(const std::string& path) {
  Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return FailWithErrno("cannot write {}", path);
  return file;
}

void WriteHtml(const Fd& file, const RunOptions& options, const Measurement::MeasuredRun& run,
               const GpuReservation& given, int wait_status) {
  const std::string history =
      api::HistoryJson(run.node, run.summary, Resolution::kFull, run.series, kStatisticMetrics);
  std::ignore = ftruncate(file.Get(), 0);
  const Result<> written =
      WriteAll(file.Get(), api::HtmlReport(RunJson(options, run, given, wait_status), history));
  if (!written) Warn(fmt::format("{}: {}", options.html, written.error().message));
}

}  // namespace

Result<ExitStatus> RunAndMeasure(const CommonOptions& common, const RunOptions& options) {
  if (options.command.empty())
    return BadInput("there is no command to run", "write it like `gpuward run -- python train.py`");
  GpuSelection selection = TRY(GpuSelection::Open(common));
  // The reports are opened first, so that a bad path is found before a long run and not after it.
  const int stream = StreamNamed(options.output);
  const Fd file = stream >= 0 ? Fd() : TRY(OpenReport(options.output));
  if (options.html == "-")
    return BadInput("--html needs a file", "the command has stdout to itself");
  const Fd html = options.html.empty() ? Fd() : TRY(OpenReport(options.html));
  if (html && file && ReadFileStamp(options.html) == ReadFileStamp(options.output))
    return BadInput("--html and --output name the same file");

  GpuReservation given =
      options.gpus > 0 ? TRY(GpuReservation::Make(selection, options)) : GpuReservation();
  const std::vector<std::string> held_gpus = given.Uuids();
  if (!held_gpus.empty()) selection.NarrowTo(held_gpus);

  Measurement measurement = TRY(Measurement::Begin(std::move(selection), held_gpus));
  WrappedCommand child =
      TRY(WrappedCommand::Start(options.command, [&] { given.PassToThisProcess(); }));
  given.LeaveQueue();
  if (file) std::ignore = ftruncate(file.Get(), 0);
  std::jthread follower(
      [&, pid = child.Pid()](const std::stop_token& stop) { measurement.Follow(pid, stop); });
  const int wait_status = child.Wait();
  const auto ended_at = SinceBoot();
  given.Release();
  follower = {};
  const Measurement::MeasuredRun run = measurement.Finish(ended_at);

  const int out = file ? file.Get() : stream;
  const std::string report = common.json ? RunJson(options, run, given, wait_status)
                                         : RunText(options, run, given, wait_status,
                                                   file ? Terminal() : Terminal::Of(out));
  signal(SIGPIPE, SIG_IGN);
  if (const Result<> written = WriteAll(out, report); !written && file) {
    Warn(fmt::format("{}: {}", options.output, written.error().message));
    std::ignore = WriteAll(STDERR_FILENO, report);
  }
  if (html) WriteHtml(html, options, run, given, wait_status);
  return ExitLikeCommand(wait_status);
}

}  // namespace gpuward::cli
