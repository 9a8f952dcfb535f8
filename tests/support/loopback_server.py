"""A stand-in web service on the loopback interface, into which faults can be injected."""

import hashlib
import json
import threading
from collections import Counter, defaultdict, deque
from contextlib import suppress
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.tiny_study import Y_UP_FROM_Z_UP, chair

MESH = chair(0.3).apply_transform(Y_UP_FROM_Z_UP).export(file_type="glb")


class Answer(NamedTuple):
    status: int = 200
    body: object = b""
    headers: tuple = ()
    sent_bytes: int | None = None  # the connection breaks after this much of the body


class Request(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)

    def form(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        return {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in BytesParser().parsebytes(head + self.body).get_payload()
        }


class LoopbackServer:
    """A subclass sorts requests into stages, and has a method that answers each stage."""

    def __init__(self, tls=None):
        self.requests = defaultdict(list)
        self.charged = Counter()  # by the image's SHA-256
        self._faults = defaultdict(deque)
        self._lock = threading.Lock()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = outer._answer(Request(self.command, self.path, self.headers, body))
                if answer is not None:
                    with suppress(OSError):
                        self._send(answer)

            def do_POST(self):
                self.do_GET()

            def _send(self, answer):
                body = answer.body
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(answer.status)
                kind = "application/octet-stream" if data is body else "application/json"
                for pair in (
                    ("Content-Type", kind),
                    ("Content-Length", len(data)),
                    *answer.headers,
                ):
                    self.send_header(*pair)
                self.end_headers()
                self.wfile.write(data[: answer.sent_bytes])

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def inject(self, stage, *faults):
        """For the next requests: an Answer, or a function of one that does the usual work.

        An answer of None closes the connection.
        """
        self._faults[stage].extend(faults)

    def recover(self):
        self._faults.clear()

    def charge(self, image):
        self.charged[hashlib.sha256(image).hexdigest()] += 1

    def _answer(self, request):
        with self._lock:
            stage = self.stage_of(request)
            self.requests[stage].append(request)

            def usual():
                return getattr(self, stage)(request)

            fault = self._faults[stage].popleft() if self._faults[stage] else lambda work: work()
            return fault(usual) if callable(fault) else fault

    def unknown(self, _request):
        return Answer(404, {"detail": "Not Found"})


def after_working(answer):
    """The server does the work, but the client is told something else."""
    return lambda work: (work(), answer)[1]
