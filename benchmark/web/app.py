"""The page's addresses. All are GET, and all need the token."""

import secrets
from importlib.resources import files
from pathlib import Path
from typing import Any

from bokeh.util.paths import bokehjs_path
from flask import Blueprint, Flask, Response, current_app, render_template, request, send_file
from werkzeug.exceptions import Forbidden, HTTPException, NotFound

from disbench.api.reader import UNTRUSTED
from disbench.base.errors import UsageError, first_line, plural, suggest
from disbench.launch.status import STATES
from disbench.reports.listing import RunList
from disbench.spec import digest
from disbench.store.plugins import UntrustedCode
from disbench.web import charts, library, views

_LIBRARIES = {
    "bokeh.js": bokehjs_path() / "js/bokeh.min.js",
    "datatables.js": Path(str(files("itables") / "html/dt_bundle.js")),
    "datatables.css": Path(str(files("itables") / "html/dt_bundle.css")),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_MOST_COMPARED, _MOST_LISTED = 12, 20

pages = Blueprint("pages", __name__)


def create_app(results: library.Library, token: str, port: int) -> Flask:
    app, cookie = Flask(__name__), f"disbench-{port}"
    app.config.update(LIBRARY=results, TRUSTED_HOSTS=["127.0.0.1", "localhost"])
    app.jinja_env.globals.update(plural=plural, run_colour=charts.run_colour, db=results.db)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_blueprint(pages)

    def is_token(given: str) -> bool:
        return secrets.compare_digest(given.encode(), token.encode())

    @app.before_request
    def guard() -> None:
        if not (
            is_token(request.args.get("token", "")) or is_token(request.cookies.get(cookie, ""))
        ):
            raise Forbidden("Open the address that `bench browse` printed, with its token.")

    @app.after_request
    def finish(response: Response) -> Response:
        if is_token(request.args.get("token", "")):
            response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Response | tuple[str, int]:
        """A script gets the cause as text, and shows it in place."""
        code, text = 400, str(error)
        if isinstance(error, HTTPException):
            code, text = error.code or 400, str(error.description)
        elif isinstance(error, UntrustedCode):
            text = UNTRUSTED
        elif not isinstance(error, UsageError | OSError):  # a user's model may raise anything
            app.logger.error("%s failed", request.path, exc_info=error)
            code, text = 500, first_line(error)
        if request.endpoint in ("pages.index", "pages.run", "pages.compare") and code != 403:
            return render_template("refused.html", text=text), code
        return Response(text, code, mimetype="text/plain")

    return app


def _library() -> library.Library:
    return current_app.config["LIBRARY"]


def _split() -> str:
    split, known = request.args.get("split", "test"), _library().reader.splits
    if split not in known():
        raise UsageError(f"no run has scores on the split '{split}'. {suggest(split, known())}")
    return split


def _these(run_ids: list[str], split: str | None = None) -> RunList:
    if not 0 < len(run_ids) <= _MOST_COMPARED:
        raise UsageError(f"Tick up to {_MOST_COMPARED} runs in the table to compare them.")
    try:
        return _library().reader.these(run_ids, split or _split())
    except UsageError as error:
        raise NotFound(str(error)) from error


@pages.get("/library/<name>")
def from_library(name: str) -> Response:
    if name not in _LIBRARIES:
        raise NotFound
    return send_file(_LIBRARIES[name])


# The table and its plot


def _has_runs() -> bool:
    reader = _library().reader
    return bool(len(reader.runs(_split()).results)) or len(reader.splits()) > 1


@pages.get("/")
def index() -> str:
    return render_template("runs.html", any=_has_runs())


def _stamp() -> str:
    """Changes whenever the table would."""
    reader = _library().reader
    return digest([reader.version, reader.runs(_split()).facts.status.tolist()])


@pages.get("/refresh")
def refresh() -> str:
    """It looks into every run's folder, so the page first shows what was found last time."""
    _library().reader.refresh()
    return _stamp()


@pages.get("/table")
def table() -> dict[str, Any]:
    about, reader = {"stamp": _stamp(), "any": _has_runs()}, _library().reader
    runs = reader.runs(_split())
    menus = views.choices(runs) | {"split": reader.splits()}
    return views.table(runs, request.args) | about | {"menus": menus}


@pages.get("/plot")
def plot() -> dict[str, Any]:
    runs = views.selected(_library().reader.runs(_split()), request.args)
    if not len(runs.results):
        raise UsageError("There is no run to plot.")
    menu, x, y = views.axes(runs, request.args)
    found = charts.scatter(runs, x, y, request.args.getlist("log"), request.args.get("shown", ""))
    return found | {"menu": menu, "x": x, "y": y, "runs": len(runs.results)}


@pages.get("/progress")
def progress() -> str:
    version, runs = _library().status()
    studies = [
        {
            "name": name,
            "total": len(own),
            "counts": {s: n for s in STATES if (n := int((own.state == s).sum()))},
            "listed": listed[:_MOST_LISTED].fillna("").to_dict("records"),
            "more": len(listed) - _MOST_LISTED,
        }
        for name, own in runs.groupby("study", sort=False)
        if not own.state.isin(["done", "diverged"]).all()
        for listed in [own[own.state.isin(["running", "failed"])]]
    ]
    stamp = digest([version, runs.state.tolist()])
    return render_template("progress.html", studies=studies, stamp=stamp)


# One run, or several side by side


def _details(run_ids: list[str]) -> str:
    reader = _library().reader
    reader.refresh()
    split = "validation" if reader.trials() & set(run_ids) else _split()
    runs = _these(run_ids, split)
    return render_template(
        "run.html",
        runs=runs.frame[["run_id", "model_label", "regime_label", "seed"]].to_dict("records"),
        ended=runs.results.rows.status.ne("planned").all(),
        sections=views.details(runs),
        remarks=list(views.remarks(runs)),
        by_factor=views.by_factor(runs),
        factors=views.factors(runs),
        split=split,
    )


@pages.get("/runs/<run_id>")
def run(run_id: str) -> str:
    return _details([run_id])


@pages.get("/compare")
def compare() -> str:
    return _details(request.args.getlist("run"))


@pages.get("/runs/<run_id>/state")
def state(run_id: str) -> str:
    runs = _library().status()[1]
    own = runs[runs.run_id == run_id].fillna("").to_dict("records")
    # Of two studies that have the run, one may still lack a score.
    now: dict[str, Any] = min(own, key=lambda run: run["state"] == "done", default={})
    return render_template("state.html", run=now, log=_library().reader.log(run_id, now.get("log")))


@pages.get("/curves")
def curves() -> list[Any]:
    return charts.curves(_these(request.args.getlist("run")))


def _asked() -> library.Asked:
    run_ids = tuple(_these(request.args.getlist("run")).results.rows.run_id)
    return run_ids, _split(), request.args.get("along", "")


@pages.get("/pictures")
def pictures() -> str:
    run_ids, split, along = asked = _asked()
    notes, tables, captions = _library().draw(library.contents, asked)
    address = {"run": run_ids, "split": split, "along": along}
    return render_template(
        "pictures.html", notes=notes, tables=tables, captions=captions, address=address
    )


@pages.get("/pictures/<name>")
def picture(name: str) -> Response:
    content = _library().draw(library.picture, _asked(), name)
    return Response(content, mimetype="image/gif" if name.endswith(".gif") else "image/png")


def _image() -> int:
    return request.args.get("image", 0, int)


@pages.get("/runs/<run_id>/sliders")
def sliders(run_id: str) -> list[dict[str, Any]]:
    return _library().draw(library.sliders, run_id, _split(), _image())


@pages.get("/runs/<run_id>/original.png")
def original(run_id: str) -> Response:
    content = _library().draw(library.original, run_id, _split(), _image())
    return Response(content, mimetype="image/png")


@pages.get("/runs/<run_id>/decoded.png")
def decoded(run_id: str) -> Response:
    """`0=40` moves the first slider to its last position."""
    moved = {int(k): request.args.get(k, -1, int) for k in request.args if k.isdecimal()}
    content = _library().draw(library.decoded, run_id, _split(), _image(), moved)
    return Response(content, mimetype="image/png")
