"""Extracts the files that a page under docs/ shows."""

import re
from pathlib import Path


def write_page_files(page_name):
    """Write each code block whose first line is `# FILENAME` to the working directory."""
    page = (Path(__file__).parents[1] / "docs" / page_name).read_text(encoding="utf-8")
    for contents, filename in re.findall(r"^```\w+\n(# (\S+\.\w+)\n.*?)^```", page, re.MULTILINE | re.DOTALL):
        Path(filename).write_text(contents, encoding="utf-8")
