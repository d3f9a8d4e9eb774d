"""TSV and CSV files, with or without a header."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

from nmt_lightning.data.readers.base import FileReader, Pair
from nmt_lightning.data.readers.columns import COLUMNS_HINT, find_columns, find_language, order_sides
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines

logger = logging.getLogger("nmt_lightning")

SAMPLE_LINES, HEADER_SEARCH_LINES = 100, 10
# In order of preference where two fit equally: a comma is the likeliest to be part of the text.
DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
_TWO_LETTER_TAG = re.compile(r"(?i)[a-z]{2}([-_][a-z]{2,4})?")

Rows = dict[int, list[str]]  # cells by line number


class _Layout(NamedTuple):
    delimiter: str
    is_quoted: bool
    first_line: int  # of the data
    columns: tuple[int, int]
    column_count: int
    header: list[str] | None = None


class CsvReader(FileReader):
    """Cells are quoted as in RFC 4180, and separated by commas, semicolons or tabs."""

    extensions: tuple[str, ...] = ("csv",)
    quotes_cells = True

    def read_pairs(self, split: str) -> Iterator[Pair]:
        layout = self._find_layout()
        (source, target), required_count = layout.columns, max(layout.columns) + 1
        for number, cells in self._read_quoted_rows(layout) if layout.is_quoted else self._read_plain_rows(layout):
            if cells == layout.header or not any(map(str.strip, cells)):
                continue
            if len(cells) < required_count or any(map(str.strip, cells[layout.column_count :])):
                raise UserError(
                    f"{self.path}:{number}: {len(cells)} cell(s), expected {layout.column_count}; a cell is missing, "
                    f"or has a {DELIMITERS[layout.delimiter]} or a line break{' outside quotes' * layout.is_quoted}"
                )
            yield cells[source], cells[target]

    def _read_plain_rows(self, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
        has_warned = False
        for number, line in enumerate(islice(read_lines(self.path), layout.first_line - 1, None), layout.first_line):
            cells = line.split("\t")
            is_quoted = number == layout.first_line and all(re.fullmatch('".*"', cell) for cell in cells)
            if not has_warned and (is_quoted or ('""' in line and any(re.fullmatch('".*"".*"', c) for c in cells))):
                has_warned = True
                logger.warning(
                    f"{self.path}:{number}: a TSV's quotes are text; for quoted cells, use --data.reader=csv"
                )
            yield number, cells

    def _read_quoted_rows(self, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
        lines = (f"{line.rstrip(' ')}\n" for line in islice(read_lines(self.path), layout.first_line - 1, None))
        rows = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        number, has_warned = layout.first_line, False
        hint = 'enclose a cell that has a " in quotes and double that ", or use a TSV'
        try:
            for cells in rows:
                last_number = layout.first_line + rows.line_num - 1
                if last_number > number:
                    message = f"{self.path}:{number}: a quoted cell continues to line {last_number}"
                    if any(_contains_rows(cell, layout.delimiter) for cell in cells):
                        raise UserError(f"{message} and would absorb the rows between; {hint}")
                    if not has_warned:
                        has_warned = True
                        logger.warning(f"{message}; a line break in a cell becomes a space")
                yield number, cells
                number = last_number + 1
        except csv.Error as error:
            raise UserError(f"{self.path}:{number}: invalid CSV ({error}); {hint}") from None

    def _find_layout(self) -> _Layout:
        sample = list(islice(read_lines(self.path), SAMPLE_LINES))
        if len(sample) == 1 and "\r" in sample[0]:
            raise UserError(f"{self.path}: lines end in CR; save the file with LF or CRLF line endings")
        samples = {delimiter: _split_lines(sample, delimiter) for delimiter in DELIMITERS}
        delimiter = max(samples, key=lambda delimiter: _find_column_count(samples[delimiter])[1])
        rows = samples[delimiter]
        if not rows:
            return _Layout(delimiter, False, 1, (0, 1), 2)
        has_positions = all(str(column).isdecimal() for column in self.settings.columns or ["none"])
        header_settings = replace(self.settings, columns=None) if has_positions else self.settings
        for number, cells in islice(rows.items(), HEADER_SEARCH_LINES):
            names = [cell.strip().strip('"') for cell in cells]
            if find_columns(names, header_settings) and (columns := find_columns(names, self.settings)):
                if number > min(rows):
                    logger.info(f"{self.path}: skipping the {number - 1} line(s) above the header")
                is_quoted = self.quotes_cells or delimiter != "\t" or cells[columns[0]].lstrip().startswith('"')
                column_count = 1 + max(*columns, *(index for index, name in enumerate(names) if name))
                return _Layout(delimiter, is_quoted, number + 1, columns, column_count, names if is_quoted else cells)
        return self._find_headerless_layout(rows, delimiter, has_positions)

    def _find_headerless_layout(self, rows: Rows, delimiter: str, has_positions: bool) -> _Layout:
        column_count = _find_column_count(rows)[0]
        if column_count < 2 or not (self.quotes_cells or delimiter == "\t"):
            separator = "comma" if self.quotes_cells else "tab (or --data.reader=csv)"
            raise UserError(
                f"{self.path}:{min(rows)}: expected two cells separated by a {separator}; "
                "for one file per language, pass the prefix that their names share"
            )
        first_line = next(number for number, cells in rows.items() if len(cells) > 1)  # below any title
        first_cells = [cell.strip() for cell in rows[first_line]]
        full_rows = [cells for cells in rows.values() if len(cells) == column_count]
        filled = [index for index in range(column_count) if any(cells[index].strip() for cells in full_rows)]
        columns: tuple[int, int] | None = None
        if has_positions:
            columns = find_columns([""] * column_count, self.settings)
        elif len(filled) == 2 and not self.settings.columns and not self._has_language_names(first_cells):
            columns, column_count = self._order_columns((filled[0], filled[1])), filled[1] + 1
        if columns is None:
            expected = " and ".join(map(repr, self.settings.columns or self.settings.languages))
            raise UserError(
                f"{self.path}:{first_line}: no columns {expected} in {[cell[:30] for cell in first_cells[:8]]}; "
                f"{COLUMNS_HINT}, or by position if there is no header: --data.columns=[1,2]"
            )
        (source, target), (source_language, target_language) = columns, self.settings.languages
        logger.info(
            f"{self.path} has no header: reading column {source + 1} as {source_language} "
            f"and column {target + 1} as {target_language}, from line {first_line}"
        )
        return _Layout(delimiter, self.quotes_cells, first_line, columns, column_count)

    def _has_language_names(self, cells: list[str]) -> bool:
        """Return whether `cells` are a header for other languages than the pair's."""
        has_one_language = any(find_language(tag, cells) is not None for tag in self.settings.languages)
        return has_one_language or all(_TWO_LETTER_TAG.fullmatch(cell) for cell in cells if cell)

    def _order_columns(self, columns: tuple[int, int]) -> tuple[int, int]:
        """Use the order of the languages in the filename (`news.de-en.tsv`) if it has them."""
        for words in pairwise(re.split(r"[\W_]+", self.name)):
            order = [find_language(tag, words) for tag in self.settings.languages]
            if order in ([0, 1], [1, 0]):
                return columns if order == [0, 1] else (columns[1], columns[0])
        return order_sides(columns, self.settings)


class TsvReader(CsvReader):
    """A quotation mark is text, unless the header is quoted."""

    extensions = ("tsv", "tab", "txt")
    quotes_cells = False


def _split_lines(lines: list[str], delimiter: str) -> Rows:
    """Return the cells of each nonempty row, parsing every line separately."""
    rows = {}
    for number, line in enumerate(lines, 1):
        text = line[: csv.field_size_limit()].replace("\r", " ")
        csv_rows = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
        cells = text.split("\t") if delimiter == "\t" else next(csv_rows, [])
        if "".join(cells).strip():
            rows[number] = cells
    return rows


def _find_column_count(rows: Rows) -> tuple[int, int]:
    """Return the most frequent cell count above 1, and the number of rows that have it."""
    counts = Counter(len(cells) for cells in rows.values() if len(cells) > 1)
    return counts.most_common(1)[0] if counts else (1, 0)


def _contains_rows(cell: str, delimiter: str) -> bool:
    """Return whether `cell` has whole lines between its first and last, and each nonempty one could be a row."""
    inner_lines = [line for line in cell.split("\n")[1:-1] if line]
    return bool(inner_lines) and all(delimiter in line for line in inner_lines)
