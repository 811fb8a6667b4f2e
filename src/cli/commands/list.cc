#include "api/shapes.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {

Result<ExitStatus> List(const Invocation& invocation, bool all) {
  const Node node = TRY(ReadSelected(invocation));
  if (invocation.json) return Print(api::GpusJson(node, SinceBoot()));
  Terminal terminal = Terminal::OfStdout();
  if (all) terminal.rows = SIZE_MAX;
  return Print(Screen(node, terminal));
}

}  // namespace gpuward::cli
