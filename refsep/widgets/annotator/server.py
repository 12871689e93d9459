"""The annotator as a page of its own, served to this computer only."""

import asyncio
import contextlib
import json
import secrets
import threading
import webbrowser
from string import Template

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from refsep.guided import preview
from refsep.utils.errors import InputError
from refsep.utils.files import clean_up_on_termination
from refsep.utils.progress import Progress
from refsep.widgets.annotator.assets import bundle_module, read_asset
from refsep.widgets.annotator.exporter import Exporter
from refsep.widgets.annotator.picker import build_candidate_tables
from refsep.widgets.annotator.view import View
from refsep.widgets.annotator.worker import Worker
from refsep.widgets.annotator.workspace import Photos, Workspace
from refsep.widgets.messages import Message

LOOPBACK_ADDRESS = "127.0.0.1"
# Any other name may have been pointed here by DNS rebinding. The port is free, for SSH tunnels.
ALLOWED_HOST_NAMES = (LOOPBACK_ADDRESS, "localhost")


def serve(
    paths: Photos, *, linear: bool = False, port: int | None = None, open_browser: bool = True
) -> None:
    """Serve the annotator until interrupted, on a free port unless one is given."""
    # The errors of this worker are dropped, because the page meets the same ones and shows them.
    worker = Worker(lambda error: None)
    worker.submit(lambda progress: build_candidate_tables(), "tables")
    workspace = Workspace(paths, linear=linear)

    def compute_preview(progress: Progress) -> None:
        document = workspace.current_entry.open_document()
        preview(document.load_photo().photo, document.annotations, progress=progress)

    async def run_site() -> None:
        with contextlib.closing(Site(workspace, port)) as site, contextlib.closing(worker):
            print(f"Annotate at {site.url}\nEvery change is saved. Ctrl+C stops.", flush=True)
            worker.submit(compute_preview)  # It runs while the browser starts.
            if open_browser:  # Some browsers do not return until they are closed.
                threading.Thread(
                    target=webbrowser.open, args=[site.ticket_url], daemon=True
                ).start()
            await asyncio.Event().wait()

    with clean_up_on_termination(), contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run_site())


class Site:
    """Serves one workspace, with a view for each tab.

    Other users of a computer can read a browser's command line. So the browser is started with
    a ticket, which it exchanges for the token once.
    """

    def __init__(self, workspace: Workspace, port: int | None = None) -> None:
        self.workspace, self.exporter = workspace, Exporter(workspace)
        self.token = secrets.token_hex(24)
        self.ticket: str | None = secrets.token_hex(24)
        self.views: dict[WebSocketHandler, View] = {}
        try:
            sockets = bind_sockets(port or 0, LOOPBACK_ADDRESS)
        except (OSError, OverflowError) as error:
            raise InputError(f"port {port} cannot be used: {error}") from None
        routes = [("/", _PageHandler, {"site": self}), ("/socket", _SocketHandler, {"site": self})]
        # Tornado's own log of requests would repeat the token.
        self._server = HTTPServer(Application(routes, log_function=lambda handler: None))  # type: ignore[arg-type]
        self._server.add_sockets(sockets)
        address = f"http://{LOOPBACK_ADDRESS}:{sockets[0].getsockname()[1]}/"
        self.url = f"{address}?token={self.token}"
        self.ticket_url = f"{address}?ticket={self.ticket}"

    def close(self) -> None:
        self._server.stop()
        while self.views:
            self.views.popitem()[1].close()
        self.exporter.close()
        self.workspace.close()


class _AuthenticatedHandler(RequestHandler):
    def initialize(self, site: Site) -> None:
        self.site = site

    def prepare(self) -> None:
        self.set_header("Cache-Control", "no-store")
        if self.request.host_name not in ALLOWED_HOST_NAMES:
            raise HTTPError(403, reason="The Host header must name this computer")
        if self._has_secret("ticket", self.site.ticket):
            self.site.ticket = None
            self.redirect(self.site.url)
        elif not self._has_secret("token", self.site.token):
            raise HTTPError(403, reason="Open the address that refsep annotate printed")

    def _has_secret(self, name: str, secret: str | None) -> bool:
        argument = self.get_query_argument(name, "")
        return secret is not None and secrets.compare_digest(argument.encode(), secret.encode())


class _PageHandler(_AuthenticatedHandler):
    def get(self) -> None:
        page = Template(read_asset("page.html"))
        self.write(
            page.substitute(style=read_asset("annotator.css"), script=bundle_module("page.js"))
        )


class _SocketHandler(_AuthenticatedHandler, WebSocketHandler):
    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        self._loop = asyncio.get_running_loop()
        self.site.views[self] = View(self.site.workspace, self.site.exporter, self._send_message)

    def on_message(self, message: str | bytes) -> None:
        # A message can arrive while the site shuts down. The page then shows it as not saved.
        if view := self.site.views.get(self):
            view.receive(json.loads(message))

    def on_close(self) -> None:
        if view := self.site.views.pop(self, None):
            view.close()

    def _send_message(self, message: Message, *buffers: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # A job may finish after the loop has closed.
            self._loop.call_soon_threadsafe(self._write_frames, buffers, json.dumps(message))

    def _write_frames(self, buffers: tuple[bytes, ...], text: str) -> None:
        with contextlib.suppress(WebSocketClosedError):
            frames: list[bytes | str] = [*buffers, text]
            for frame in frames:
                written = self.write_message(frame, binary=isinstance(frame, bytes))
                # A tab that closes during the write is no error, but asyncio would log it.
                written.add_done_callback(lambda future: future.cancelled() or future.exception())
