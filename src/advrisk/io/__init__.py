"""Users' files: tables and arrays in, threat files in, tables of results out."""

from advrisk.io.export import write_table
from advrisk.io.reading import read_table
from advrisk.io.table import Table
from advrisk.io.threat_file import read_threat

__all__ = ["Table", "read_table", "read_threat", "write_table"]
