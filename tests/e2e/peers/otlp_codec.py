"""Decodes OTLP's requests and encodes its responses, with OpenTelemetry's own classes.

It runs in the peers' Python, and answers each line of JSON on stdin with one line on stdout.
"""

import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics

MESSAGES = {
    "metrics": (metrics.ExportMetricsServiceRequest, metrics.ExportMetricsServiceResponse),
    "logs": (logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse),
}


def decode(request, body):
    """The parser refuses invalid UTF-8, and takes a field of the wrong type as unknown."""
    request.ParseFromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    if request.ByteSize() != size:
        raise ValueError("the request has unknown fields")
    return json_format.MessageToDict(request, preserving_proto_field_name=True)


for line in sys.stdin:
    signal, given = json.loads(line)
    request, response = (message() for message in MESSAGES[signal])
    try:
        if isinstance(given, str):
            answer = decode(request, bytes.fromhex(given))
        else:
            answer = json_format.ParseDict(given, response).SerializeToString().hex()
    except Exception as error:
        answer = {"error": repr(error)}
    print(json.dumps(answer), flush=True)
