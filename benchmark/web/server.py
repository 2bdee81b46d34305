"""`disbench.browse`: starting and stopping the page's server."""

import getpass
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self

from disbench.base.errors import UsageError, need_extra
from disbench.base.paths import user_path
from disbench.reports.output import AnyPath

_HOST, _PORTS = "127.0.0.1", range(8642, 8742)


def _listen(port: int | None) -> socket.socket:
    """By default the first free one of a few, so that bookmarks outlive the server."""
    if port is not None and port not in range(2**16):
        raise UsageError(f"a port is a number up to 65535, and not {port}")
    for number in _PORTS if port is None else [port]:
        try:
            return socket.create_server((_HOST, number))
        except OSError as error:
            cause = error.strerror
    raise UsageError(f"cannot listen on port {number}: {cause}. Name another with --port.")


class Server:
    """What `browse` returns. It serves the page at its attribute `url` until it is closed."""

    def __init__(self, db: AnyPath, port: int | None) -> None:
        for module in "flask", "bokeh", "itables":
            need_extra(module, "browse", "bench browse")
        from werkzeug.serving import WSGIRequestHandler, make_server

        from disbench.web.app import create_app
        from disbench.web.library import Library

        class Quiet(WSGIRequestHandler):
            def log_request(self, *_: Any) -> None:  # an address may hold the token
                pass

        with _listen(port) as listener:
            self.port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
            self._library = Library(user_path(db).absolute())
            app = create_app(self._library, token, self.port)
            self._http = make_server(
                _HOST, self.port, app, threaded=True, request_handler=Quiet, fd=listener.fileno()
            )
        self.url = f"http://{_HOST}:{self.port}/?token={token}"
        threading.Thread(target=self._http.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()
        self._library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def browse(db: AnyPath = "results.db", port: int | None = None, *, wait: bool = True) -> Server:
    """Serve a page for looking at the results, and print its address. It needs the extra `browse`.

    It serves until Ctrl-C. With `wait=False` it returns at once, and serves until `.close()`.
    `port` 0 is any free one.
    """
    server = Server(db, port)
    tunnel = f"{server.port}:{_HOST}:{server.port} {getpass.getuser()}@{socket.gethostname()}"
    print(
        f"Open this address. Whoever has its token can read {db}.\n    {server.url}\n"
        f"From another machine, first run this there:\n    ssh -N -L {tunnel}",
        flush=True,
    )
    if wait:
        with server, suppress(KeyboardInterrupt):
            print("Ctrl-C stops the page.", flush=True)
            while True:
                time.sleep(3600)
    return server
