"""Counts the files that wait in a folder. Usage: plugin.py HOST:PORT ROOT"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from externalscaler_pb2 import GetMetricsRequest, GetMetricsResponse, MetricValue
from externalscaler_pb2_grpc import ExternalScalerServicer, add_ExternalScalerServicer_to_server


class Spool(ExternalScalerServicer):
    def GetMetrics(self, request: GetMetricsRequest, context: grpc.ServicerContext) -> GetMetricsResponse:
        name = request.scaledObjectRef.scalerMetadata["folder"]
        folders = {folder.name: folder for folder in Path(sys.argv[2]).iterdir()}
        if name not in folders:
            context.abort(grpc.StatusCode.NOT_FOUND, f"there is no folder {name}")
        files = len(list(folders[name].iterdir()))
        return GetMetricsResponse(metricValues=[MetricValue(metricName=request.metricName, metricValueFloat=files)])


server = grpc.server(ThreadPoolExecutor())
add_ExternalScalerServicer_to_server(Spool(), server)
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
