#include "export/otlp/sender_messages.h"

#include "net/grpc/protobuf.h"

namespace gpuward::exporter::otlp {
namespace {

// A message is a list of texts and a list of numbers. Both of its ends are of the same release.
enum Field : protozero::pbf_tag_type { kTexts = 1, kNumbers = 2 };

struct Lists {
  std::vector<std::string_view> texts;
  std::vector<std::int64_t> numbers;
};

std::string Encode(const Lists& lists) {
  return grpc::WriteMessage([&](grpc::pbf_writer& message) {
    for (const std::int64_t number : lists.numbers) message.add_int64(kNumbers, number);
    for (const std::string_view text : lists.texts)
      message.add_bytes(kTexts, text.begin(), text.size());
  });
}

Result<Lists> Decode(std::string_view message, std::size_t texts, std::size_t numbers) {
  Lists lists = TRY(grpc::CatchDamage([&] {
    Lists read{grpc::ReadFields(message, kTexts), {}};
    for (protozero::pbf_reader reader(message.data(), message.size());
         reader.next(kNumbers, protozero::pbf_wire_type::varint);)
      read.numbers.push_back(reader.get_int64());
    return read;
  }));
  if (lists.texts.size() == texts && lists.numbers.size() == numbers) return lists;
  return Fail("the agent and gpuward-fleet are of different releases", "restart the agent");
}

}  // namespace

std::string EncodeSendRequest(const SendRequest& request) {
  const OtlpTarget& target = request.target;
  return Encode({{target.url, target.headers, target.headers_file, target.ca_file,
                  target.client_certificate, target.client_key, request.sysroot, request.body},
                 {target.timeout.count(), target.gzip ? 1 : 0}});
}

Result<SendRequest> DecodeSendRequest(std::string_view message) {
  const Lists lists = TRY(Decode(message, 8, 2));
  const auto text = [&](std::size_t position) { return std::string(lists.texts[position]); };
  return SendRequest{{text(0), text(1), text(2), text(3), text(4), text(5),
                      std::chrono::nanoseconds(lists.numbers[0]), lists.numbers[1] != 0},
                     text(6),
                     lists.texts[7]};
}

std::string EncodeOutcome(const Outcome& outcome) {
  return Encode(
      {{outcome.error, outcome.remark},
       {static_cast<int>(outcome.kind), outcome.rejected_items, outcome.retry_after.count()}});
}

Result<Outcome> DecodeOutcome(std::string_view message) {
  const Lists lists = TRY(Decode(message, 2, 3));
  return Outcome{static_cast<Outcome::Kind>(lists.numbers[0]), std::string(lists.texts[0]),
                 std::string(lists.texts[1]), lists.numbers[1],
                 std::chrono::seconds(lists.numbers[2])};
}

}  // namespace gpuward::exporter::otlp
