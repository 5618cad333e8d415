"""A CSV file that can be edited cell by cell. The csv module would quote the other cells in its own way."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from inflight.errors import InflightError
from inflight.views.words import printable

_DELIMITERS = ",;\t"
_BOM = "\ufeff"
_QUOTED = r' *"(?:[^"]|"")*+"'
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])')


class NotText(InflightError):
    pass


@dataclass
class Row:
    cells: list[str]  # as written, with their quotes
    end: str
    line: int

    def __getitem__(self, column: int) -> str:
        cell = self.cells[column].strip() if column < len(self.cells) else ""
        return cell[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, cell) else cell

    @property
    def values(self) -> list[str]:
        return [self[column] for column in range(len(self.cells))]


@dataclass
class Spreadsheet:
    rows: list[Row]
    delimiter: str
    encoding: str
    bom: str

    @classmethod
    def readings(cls, content: bytes, encoding: str | None = None) -> Iterator[Spreadsheet]:
        """The sheet as parsed with each delimiter. A code page cannot be detected, so none is guessed."""
        encoding = encoding or json.detect_encoding(content)  # which form of Unicode
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise NotText(f"Line {line} is not text in {encoding.upper()}. Save it as CSV UTF-8.") from None
        except LookupError:
            raise NotText(f"There is no encoding {encoding!r}. Save the file as CSV UTF-8.") from None
        return (cls._parse(text, encoding, delimiter) for delimiter in _DELIMITERS)

    @classmethod
    def _parse(cls, text: str, encoding: str, delimiter: str) -> Spreadsheet:
        bom = _BOM * text.startswith(_BOM)
        field = re.compile(rf"((?:{_QUOTED})?[^{delimiter}\r\n]*)({delimiter}|\r\n?|\n|\Z)")
        rows, cells, line = [], [], 1
        for found in field.finditer(text, len(bom)):
            cells.append(found[1])
            if found[2] != delimiter:
                rows.append(Row(cells, found[2], line))
                cells, line = [], line + 1 + "".join(cells).count("\n")
            if not found[2]:
                break
        return cls(rows, delimiter, encoding, bom)

    def copy(self) -> Spreadsheet:
        return replace(self, rows=[replace(row, cells=list(row.cells)) for row in self.rows])

    def set(self, index: int, column: int, value: str) -> None:
        cells = self.rows[index].cells
        cells += [""] * (column + 1 - len(cells))
        is_quoted = re.search(f'["\r\n{self.delimiter}]', value) or cells[column].startswith('"')
        cells[column] = '"' + value.replace('"', '""') + '"' if is_quoted else value

    def insert_column(self, column: int) -> None:
        for row in self.rows:
            if len(row.cells) >= column:
                row.cells.insert(column, "")

    @property
    def text(self) -> str:
        return self.bom + "".join(self.delimiter.join(row.cells) + row.end for row in self.rows)

    def encode(self) -> bytes:
        return self.text.encode(self.encoding, "replace")


def as_csv(rows: Iterable[Iterable[str]]) -> bytes:
    """Without a byte-order mark, which a plain reader would take for part of the first heading."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def inert(text: str) -> str:
    """A student's text as a cell that no spreadsheet runs."""
    return _FORMULA.sub(r"\1'", one_line(text))


def one_line(text: str) -> str:
    return printable(re.sub(r"[\t\r\n]+", " ", text))
