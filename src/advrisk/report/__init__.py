"""Results as HTML: one offline page, or a summary for a notebook."""

from advrisk.report.page import Origin
from advrisk.report.rendering import notebook_html, report_html, save_report

__all__ = ["Origin", "notebook_html", "report_html", "save_report"]
