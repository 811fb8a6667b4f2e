#include "export/metrics_page.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "export/amd_dialect.h"
#include "export/dcgm_dialect.h"
#include "export/owners.h"
#include "export/prometheus_text.h"
#include "export/xpum2_dialect.h"
#include "export/xpum_dialect.h"
#include "net/http/gzip.h"

namespace gpuward::exporter {
namespace {

/// Returns the highest weight among the Accept entries that allow OpenMetrics 1.0.0. Version 0.0.1
/// is the same format under an older number.
double WeightOfOpenMetrics(std::string_view accept) {
  double weight = 0;
  for (const std::string_view entry : Split(accept, ',')) {
    if (!entry.contains("version=") || entry.contains("1.0.0") || entry.contains("0.0.1"))
      weight =
          std::max(weight, net::AcceptWeightOf(entry, "application/openmetrics-text").value_or(0));
  }
  return weight;
}

TextFormat PreferredFormat(std::string_view accept) {
  const double open_metrics = WeightOfOpenMetrics(accept);
  const bool preferred =
      open_metrics > 0 && open_metrics >= net::AcceptWeightOf(accept, "text/plain").value_or(0);
  return preferred ? TextFormat::kOpenMetrics : TextFormat::kPrometheus;
}

// Prometheus 3 asks for a scheme of escaping names, and the response must name the scheme in use.
// OpenMetrics itself allows no such parameter, so other clients do not get the parameter.
std::string_view ContentTypeOf(TextFormat format, std::string_view accept) {
  if (format == TextFormat::kPrometheus) return "text/plain; version=0.0.4; charset=utf-8";
  return accept.contains("escaping=")
             ? "application/openmetrics-text; version=1.0.0; charset=utf-8; escaping=underscores"
             : "application/openmetrics-text; version=1.0.0; charset=utf-8";
}

}  // namespace

net::HttpResponse MetricsPage::Answer(const net::HttpRequest& request, const Dialects& dialects) {
  const TextFormat format = PreferredFormat(request.accept);
  const bool gzip = net::AcceptsGzip(request.accept_encoding);

  Rendering& rendering = by_format_[static_cast<std::size_t>(format)];
  if (!rendering.plain) {
    PrometheusTextSink out(format);
    WriteNative(out, *node_, status_, SinceBoot());
    WriteOwners(out, *node_);
    WriteJobDiagnoses(out, jobs_);
    WriteDcgm(out, *node_, dialects.dcgm, dcgm_events_);
    if (dialects.xpum) WriteXpum(out, *node_);
    if (dialects.xpum2) WriteXpum2(out, *node_);
    if (dialects.amd) WriteAmd(out, *node_, dialects.amd_prefix);
    rendering.plain = std::make_shared<std::string>(std::move(out).Finish());
  }
  if (gzip && !rendering.gzipped) {
    rendering.gzipped = std::make_shared<std::string>(net::Gzip(*rendering.plain));
  }
  return {.content_type = ContentTypeOf(format, request.accept),
          .headers = gzip ? "Vary: Accept, Accept-Encoding\r\nContent-Encoding: gzip\r\n"
                          : "Vary: Accept, Accept-Encoding\r\n",
          .body = gzip ? rendering.gzipped : rendering.plain};
}

}  // namespace gpuward::exporter
