"""Pictures and pages for results, from layers that load only when one is asked for."""

import os
from importlib import import_module
from typing import Any


class Displayable:
    """Gives a result `.plot()`, `.save_report(path)` and a notebook display."""

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the result and return the matplotlib axes. `advrisk.plots` lists the options."""
        return import_module("advrisk.plots").plot(self, *args, **options)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one offline HTML page: the finding, plots, the worst rows and the method."""
        import_module("advrisk.report").save_report(self, path)

    def _repr_html_(self) -> str:
        return str(import_module("advrisk.report").notebook_html(self))
