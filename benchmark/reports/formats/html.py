"""One page that needs no other file, no script and no network."""

import base64

from disbench.reports.document import Document, Plot
from disbench.reports.plots.style import render


def as_html(
    report: Document, drawn: dict[str, bytes] | None = None, whole_page: bool = True
) -> str:
    """`drawn` holds pictures that exist already, by file name. A notebook takes no whole page."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    def image(plot: Plot) -> dict[str, str | int]:
        png = (drawn or {}).get(f"{plot.name}.png") or render(plot, "png")[0]
        # Figures are drawn at 150 dpi. The width in pixels is at this place in a PNG's header.
        return {"source": _data_uri("png", png), "width": int.from_bytes(png[16:20]) * 3 // 4}

    def animation(plot: Plot) -> str:
        gif = report.animations.get(f"{plot.name}.gif")
        return _data_uri("gif", gif) if gif else ""

    environment = Environment(
        loader=PackageLoader("disbench.reports", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.j2")
    return (
        page.render(report=report, image=image, animation=animation, whole_page=whole_page) + "\n"
    )


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
