"""One page that needs no other file, no script and no network."""

import base64

from disbench.reports.document import Document, Plot
from disbench.reports.plots.style import render


def as_html(report: Document, files: dict[str, bytes] | None = None) -> str:
    """`files` holds pictures that are drawn already, by file name. A GIF follows its PNG."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    drawn = files or {}

    def image(plot: Plot) -> dict[str, str | int]:
        png = drawn.get(f"{plot.name}.png") or render(plot, "png")[0]
        # Figures are drawn at 150 dpi. The width in pixels is at this place in a PNG's header.
        return {"source": _data_uri("png", png), "width": int.from_bytes(png[16:20]) * 3 // 4}

    def animation(plot: Plot) -> str:
        gif = drawn.get(f"{plot.name}.gif")
        return _data_uri("gif", gif) if gif else ""

    environment = Environment(
        loader=PackageLoader("disbench.reports", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.j2")
    return page.render(report=report, image=image, animation=animation) + "\n"


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
