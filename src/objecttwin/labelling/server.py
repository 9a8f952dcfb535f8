"""The page's server. It listens on loopback, and answers only its own page."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from threading import RLock
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from objecttwin.base.errors import InputError, told
from objecttwin.captures import reader_of
from objecttwin.captures.instances.segmenting import sheet
from objecttwin.captures.instances.segmenting.prompts import Segmenter
from objecttwin.captures.scenes import Scenes
from objecttwin.labelling import pictures
from objecttwin.labelling.editing import Editor
from objecttwin.labelling.scene import OpenScene
from objecttwin.study.loading import load_study

# Any port, since a tunnel may change it. Any other name is a site that points its DNS at us.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
_MOST_BODY_BYTES = 10_000
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Answer = tuple[bytes, str]  # the body, and its type


class Labelling:
    """A study's scenes that take clicks. One is open at a time, since each is large."""

    def __init__(self, study: Path, results: Path, load_segmenter: Callable[[], Segmenter]) -> None:
        self.places: list[str] = []
        self._editors: list[Editor] = []
        self._domains = []
        for name, domain in load_study(study).domains.items():
            if path := getattr(domain, "clicks", None):
                sheet.read_rows(path)  # one that cannot be read is told of now
                for scene in Scenes(name, domain, results).used:
                    self.places.append(f"{name}/{scene}")
                    self._domains.append((domain, scene))
                    self._editors.append(Editor(path, reader_of(domain, scene).guessing()))
        if not self.places:
            raise InputError(
                f"{study}: no domain takes clicks. Add `clicks: clicks.csv` to one, in place of "
                "any other source of instances."
            )
        self._segmenter = load_segmenter()
        self._lock = RLock()
        self._open: dict[int, OpenScene] = {}

    def scene(self, at: int) -> OpenScene:
        with self._lock:
            if at not in self._open:
                reader, editor = (
                    reader_of(*self._domains[at]).guessing(),
                    self._editors[at],
                )
                opened = OpenScene(reader, editor, self._segmenter, self._lock)
                self.close(wait=False)
                self._open = {at: opened}
            return self._open[at]

    def close(self, wait: bool = True) -> None:
        for scene in self._open.values():
            scene.close(wait)


class Server(ThreadingHTTPServer):
    def __init__(self, labelling: Labelling, port: int = 0) -> None:
        self.labelling = labelling
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}. Choose another `--port`.") from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # the page has moved on
            super().handle_error(request, client_address)


def _json(value: Any) -> Answer:
    return json.dumps(value).encode(), "application/json"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the terminal quiet."""

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def _is_from_our_page(self) -> bool:
        host = self.headers.get("Host", "")
        # A link from elsewhere may open the page itself, which holds nothing of the study.
        is_link = self.path == "/" and self.headers.get("Sec-Fetch-Dest") == "document"
        return (
            bool(_OWN_HOST.fullmatch(host))
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and (self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin") or is_link)
        )

    def _answer(self, respond: Callable[[str, Mapping[str, str]], Answer]) -> None:
        status = HTTPStatus.OK
        try:
            if self._is_from_our_page():
                url = urlsplit(self.path)
                body, kind = respond(url.path, dict(parse_qsl(url.query, keep_blank_values=True)))
            else:
                status, (body, kind) = HTTPStatus.FORBIDDEN, _json({"error": "Another origin."})
        except (InputError, OSError) as error:
            status, (body, kind) = HTTPStatus.CONFLICT, _json({"error": told(error)})
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            status, (body, kind) = HTTPStatus.BAD_REQUEST, _json({"error": f"Refused: {error!r}"})
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _get(self, path: str, query: Mapping[str, str]) -> Answer:
        if path in _FILES:
            name, kind = _FILES[path]
            return (files("objecttwin.labelling") / name).read_bytes(), f"{kind}; charset=utf-8"
        if path == "/scenes":
            return _json(self.server.labelling.places)
        scene = self.server.labelling.scene(int(query["scene"]))
        if path == "/frames":
            return _json(scene.frame_ids())
        if path == "/state":
            return _json(scene.state())
        frame = int(query["frame"])
        if path == "/photograph":
            return pictures.encoded(scene.photograph(frame)), "image/jpeg"
        draw = {
            "/mask": lambda: scene.mask(frame, query["name"]),
            "/extents": lambda: scene.extents(frame),
            "/solid": lambda: scene.solid(frame, query["name"], int(query["turn_deg"])),
        }[path]
        return pictures.encoded(draw()), "image/png"

    def _post(self, path: str, query: Mapping[str, str]) -> Answer:
        size = int(self.headers.get("Content-Length", 0))
        # No form can send this type, nor another site's script without leave, which is never given.
        is_json = self.headers.get_content_type() == "application/json"
        if path != "/change" or not is_json or not 0 < size <= _MOST_BODY_BYTES:
            raise ValueError("a change is a small JSON object")
        scene = self.server.labelling.scene(int(query["scene"]))
        scene.change(json.loads(self.rfile.read(size)))
        return _json(scene.state())
