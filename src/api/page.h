// The web pages, which are bundled from web/ when the programs are built.
#pragma once

#include <string>
#include <string_view>

#include "net/http/message.h"

namespace gpuward::api {

net::Response AgentPage(bool gzip);
net::Response ServerPage(bool gzip);

/// One file that needs no other. It takes a job's or a run's document, and that of its history,
/// which may be empty.
std::string HtmlReport(std::string_view summary, std::string_view history);

/// What each metric means.
std::string CatalogueJson();

}  // namespace gpuward::api
