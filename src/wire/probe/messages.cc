#include "wire/probe/messages.h"

#include <cstring>

#include "messages_generated.h"
#include "wire/snapshot/codec.h"
#include "wire/snapshot/parts.h"

namespace gpuward::wire {
namespace {

using Size = std::uint32_t;

template <typename Table>
std::string Framed(Builder& builder, Offset<Table> root) {
  builder.Finish(root);
  const Size size = builder.GetSize();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + BytesOf(builder);
}

std::vector<int> Numbers(const flatbuffers::Vector<int>* list) {
  return list ? std::vector<int>(list->begin(), list->end()) : std::vector<int>();
}

Offset<fb::Answer> PackAnswer(Builder& b, const GpuReply& answer) {
  return fb::CreateAnswer(b, answer.ordinal, answer.identity ? Pack(b, *answer.identity) : 0,
                          answer.sample ? Pack(b, *answer.sample) : 0, answer.warming_up,
                          answer.fault ? std::optional(Code(answer.fault->kind)) : std::nullopt,
                          answer.fault ? Pack(b, answer.fault->message) : 0);
}

GpuReply UnpackAnswer(const fb::Answer& table) {
  GpuReply answer{.ordinal = table.ordinal(), .warming_up = table.warming_up()};
  if (table.identity()) answer.identity = Unpack(table.identity());
  if (table.sample()) answer.sample = Unpack(table.sample());
  if (const auto kind = table.fault()) {
    answer.fault = Fault{FromCode(*kind, FaultKind::kError), Unpack(table.fault_message())};
  }
  return answer;
}

}  // namespace

std::string Frame(const ProbeRequest& request) {
  Builder b;
  return Framed(
      b, fb::CreateRequest(b, b.CreateVector(request.identify), b.CreateVector(request.read),
                           b.CreateVector(request.survey), request.disabled.Bits(),
                           b.CreateVector(request.attended), b.CreateVector(request.thorough)));
}

std::string Frame(const ProbeReport& report) {
  Builder b(std::size_t{4096} * (report.answers.size() + 1));
  const auto answers =
      PackEach(b, report.answers, [&](const GpuReply& a) { return PackAnswer(b, a); });
  const auto routes = PackEach(b, report.routes, [&](const PeerPath& route) {
    return fb::CreateRoute(b, Pack(b, route.uuid), Pack(b, route.path));
  });
  const auto xids = PackEach(b, report.xids, [&](const Xid& xid) {
    return fb::CreateXid(b, xid.code, xid.at.count(), Pack(b, xid.gpu), xid.gpu_instance);
  });
  return Framed(
      b, fb::CreateReport(b, report.driver ? Pack(b, *report.driver) : 0, report.count, answers,
                          b.CreateVector(report.progressing), routes, xids,
                          b.CreateVector(report.newcomers), b.CreateVector(report.changed)));
}

template <typename Table, typename Unpacker>
auto FrameReader::Next(Unpacker unpack) {
  std::optional<decltype(unpack(std::declval<const Table&>()))> message;
  Size size = 0;
  if (broken_ || pending_.size() < sizeof size) return message;
  std::memcpy(&size, pending_.data(), sizeof size);
  broken_ = size > kLargestSnapshot;
  if (broken_ || pending_.size() < sizeof size + size) return message;

  message =
      UnpackRoot<Table>(std::string_view(pending_).substr(sizeof size, size), nullptr, unpack);
  pending_.erase(0, sizeof size + size);
  broken_ = !message;
  return message;
}

std::optional<ProbeRequest> FrameReader::NextRequest() {
  return Next<fb::Request>([](const fb::Request& table) {
    return ProbeRequest{Numbers(table.identify()), Numbers(table.read()),
                        Numbers(table.survey()),   Collectors(table.disabled_collectors()),
                        Numbers(table.attended()), Numbers(table.thorough())};
  });
}

std::optional<ProbeReport> FrameReader::NextReport() {
  return Next<fb::Report>([](const fb::Report& table) {
    return ProbeReport{
        .driver = table.driver() ? std::optional(Unpack(table.driver())) : std::nullopt,
        .count = table.count(),
        .answers = UnpackEach(table.answers(), UnpackAnswer),
        .progressing = Numbers(table.progressing()),
        .routes = UnpackEach(table.routes(),
                             [](const fb::Route& route) {
                               return PeerPath{Unpack(route.uuid()), Unpack(route.path())};
                             }),
        .xids = UnpackEach(table.xids(),
                           [](const fb::Xid& xid) {
                             return Xid{xid.code(), Elapsed(xid.at_ns()), Unpack(xid.uuid()),
                                        xid.gpu_instance()};
                           }),
        .newcomers = Numbers(table.newcomers()),
        .changed = Numbers(table.changed())};
  });
}

}  // namespace gpuward::wire
