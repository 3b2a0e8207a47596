"""The HTTP server of `streamfit serve`. Importing this module imports the `serve` extra."""

import ipaddress
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamfit.errors import StreamfitError
from streamfit.monitoring import page
from streamfit.monitoring.monitor import Monitor
from streamfit.monitoring.prometheus import PrometheusCollector

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Server(ThreadingHTTPServer):
    def __init__(self, monitor: Monitor, host: str, port: int, max_series: int) -> None:
        self.monitor, self.registry = monitor, CollectorRegistry()
        self.registry.register(PrometheusCollector(monitor, max_series=max_series))
        self.drawing = threading.Lock()  # Matplotlib is not thread-safe
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.own_names = {host.lower(), "localhost", str(self.server_address[0])}
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}/"

    def answers_to(self, host_header: str) -> bool:
        """On loopback, another name means that a web page has pointed its own domain here."""
        name, colon, port = host_header.rpartition(":")
        name = (name if colon and port.isdigit() else host_header).strip("[]").lower()
        is_private = ipaddress.ip_address(str(self.server_address[0])).is_loopback
        return name in self.own_names or not is_private


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        try:
            if not self.server.answers_to(self.headers.get("Host", "localhost")):
                self._send(HTTPStatus.FORBIDDEN, f"Use {self.server.url}, or start with --host.\n")
            elif path == "/metrics":
                encode, kind = choose_encoder(self.headers.get("Accept", ""))
                self._send(HTTPStatus.OK, encode(self.server.registry).decode(), kind)
            elif path == "/":
                with self.server.drawing:
                    text = page.render(self.server.monitor)
                self._send(HTTPStatus.OK, text, "text/html; charset=utf-8")
            else:
                self._send(HTTPStatus.NOT_FOUND, "There are two pages: / and /metrics.\n")
        except StreamfitError as error:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, f"{error}\n")
        except ConnectionError:
            pass  # the client has gone

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/plain; charset=utf-8") -> None:
        body = text.encode(errors="backslashreplace")
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        if status == HTTPStatus.SERVICE_UNAVAILABLE:  # so that an open page recovers by itself
            self.send_header("Refresh", str(page.REFRESH_SECONDS))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every scrape would bury everything else."""
