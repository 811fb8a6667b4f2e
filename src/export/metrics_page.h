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

/// The other exporters whose metric names are served in addition to gpuward's own.
struct Dialects {
  std::span<const DcgmCounter> dcgm = {};  ///< The counters to serve under dcgm-exporter's names.
  bool xpum = false;
  bool xpum2 = false;
  bool amd = false;
  std::string_view amd_prefix = {};
};

/// Each format is rendered and compressed on its first request. Later requests get the same bytes.
class MetricsPage {
 public:
  /// `dcgm_events` has the counts for dcgm-exporter's own fields, and must outlive the page.
  MetricsPage(std::shared_ptr<const Node> node, AgentStatus status,
              std::vector<LiveDiagnoses> jobs = {}, const DcgmEventWindow* dcgm_events = nullptr)
      : node_(std::move(node)),
        status_(std::move(status)),
        jobs_(std::move(jobs)),
        dcgm_events_(dcgm_events) {}

  /// `dialects` must be the same in every call.
  net::HttpResponse Answer(const net::HttpRequest& request, const Dialects& dialects);

 private:
  struct Rendering {
    std::shared_ptr<const std::string> plain;
    std::shared_ptr<const std::string> gzipped;
  };

  std::shared_ptr<const Node> node_;
  AgentStatus status_;
  std::vector<LiveDiagnoses> jobs_;
  const DcgmEventWindow* dcgm_events_;
  std::array<Rendering, 2> by_format_;
};

}  // namespace gpuward::exporter
