"""Pages as HTML. Jinja escapes every value, and plots are images, so users' text stays text."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from advrisk import __version__
from advrisk.report.page import Origin, Page
from advrisk.runtime.errors import InputError
from advrisk.runtime.storage import PathLike, atomic_path

_FIGURE_SIZE = (4.9, 3.5)  # small, so that its text can be read on a phone
_WRITERS = {
    "OptimalRisk": "floors",
    "RiskCurve": "curves",
    "LossCheck": "losses",
    "Audit": "audits",
}


def save_report(result: Any, path: PathLike, origin: Origin | None = None) -> None:
    """Write `report_html(result)` to a file, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(report_html(result, origin), encoding="utf-8", errors="replace")


def report_html(result: Any, origin: Origin | None = None) -> str:
    """One offline page: the finding, plots, tables, the method and how to run it again."""
    origin = origin or Origin()
    page = _page(result, origin)
    images = [(caption, _image(draw)) for caption, draw in page.plots]
    tables = [table() for table in page.tables]
    return _render(
        "report.html", page=page, origin=origin, images=images, tables=tables, version=__version__
    )


def notebook_html(result: Any) -> str:
    """The finding and its figures. It draws nothing, so that showing a result is instant."""
    return _render("notebook.html", page=_page(result, Origin()))


def _page(result: Any, origin: Origin) -> Page:
    kind = type(result).__name__
    if kind not in _WRITERS:
        raise InputError(f"There is no report for a {kind}.")
    page: Page = import_module(f"advrisk.report.{_WRITERS[kind]}").page(result, origin)
    return page


def _render(template: str, **values: Any) -> str:
    return str(_templates().get_template(template).render(values))


@functools.cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("advrisk.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )


def _image(draw: Callable[[Any], Any]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # The browser sets the text, and has glyphs that matplotlib's font lacks.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "advrisk", "text.usetex": False}
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, svg = Figure(_FIGURE_SIZE, layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
