// The handler that gives a card's life. It asks no node, so it also answers for the cards of nodes
// that are down or have been removed.

#include "api/card_document.h"
#include "server/cards/life_builder.h"
#include "server/routes/handlers.h"
#include "wire/records/card_records.h"

namespace gpuward::server::routes {
namespace {

constexpr std::size_t kMaxIdBytes = 256;

}  // namespace

AsyncResponse Card(const ServerRequest& request) {
  const std::string id = co_await Try(request.parameters.BoundedText("id", kMaxIdBytes));
  if (id.empty()) co_return api::BadParameter("id", "the card's UUID or serial number is missing");
  std::optional<HostList> hosts = co_await Try(request.Hosts());
  RecordService& records = request.services.records;
  if (const Result<> room = records.CheckRoomForReport(); !room) co_return Failure(room.error());
  NodeRegistry& registry = request.services.registry;
  const auto query = std::make_shared<const CardQuery>(
      CardQuery{std::string(Trim(id)), std::move(hosts), registry.All(), registry.Replicas(),
                std::chrono::system_clock::now()});
  co_return co_await records.Report(
      [query, encoded = request.encoded](store::SqlConnection& sql) -> Result<net::HttpResponse> {
        const CardLife life = TRY(BuildCardLife(sql, *query));
        return encoded ? api::EncodedResponse(wire::Encode(life))
                       : api::JsonResponse(api::CardJson(life));
      });
}

}  // namespace gpuward::server::routes
