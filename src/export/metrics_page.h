// Answers requests for `/metrics` from one snapshot. Use it from one thread.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "export/dcgm_event_window.h"
#include "export/job_diagnoses.h"
#include "export/native.h"
#include "model/catalogue/dcgm.h"
#include "net/http/message.h"

namespace gpuward::exporter {

/// Each format is rendered and compressed on its first request. Later requests get the same bytes.
class MetricsPage {
 public:
  MetricsPage(std::shared_ptr<const Node> node, AgentStatus status,
              std::vector<LiveDiagnoses> jobs = {})
      : node_(std::move(node)), status_(std::move(status)), jobs_(std::move(jobs)) {}

  /// Gives the page the counts for dcgm-exporter's own fields. `window` must outlive the page.
  void SetDcgmEvents(const DcgmEventWindow& window) { dcgm_events_ = &window; }

  /// Returns gpuward's own metrics. `dcgm` adds those counters under dcgm-exporter's names, and
  /// `xpum` adds the metrics of Intel's XPU Manager. Both must be the same in every call.
  net::HttpResponse Answer(const net::HttpRequest& request, std::span<const DcgmCounter> dcgm,
                           bool xpum = false);

 private:
  struct Rendering {
    std::shared_ptr<const std::string> plain;
    std::shared_ptr<const std::string> gzipped;
  };

  std::shared_ptr<const Node> node_;
  AgentStatus status_;
  std::vector<LiveDiagnoses> jobs_;
  std::array<Rendering, 2> by_format_;
  const DcgmEventWindow* dcgm_events_ = nullptr;
};

}  // namespace gpuward::exporter
