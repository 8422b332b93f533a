"""A delimited text file, as people really save them, to a frame of text cells."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from xfer_rec.errors import InputError, sample

SEPARATORS = (",", "\t", ";", "|")
MAX_LINES_ABOVE_HEADER = 50
MAX_CELL_BYTES = 2**24


class MissingHeader(InputError):
    """No line near the top of a file names the wanted columns."""


class DelimitedFile:
    """The header is the first line that ``is_header`` accepts under one of the separators."""

    def __init__(
        self, path: Path, encoding: str, is_header: Callable[[list[str]], bool], wanted: str
    ) -> None:
        self.path = path
        text = decode(path, encoding)
        lines = re.finditer(r"([^\r\n]*)(?:\r\n?|\n|$)", text)
        for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), 1):
            for separator in SEPARATORS:
                names = next(
                    csv.reader([line[1][: 2**16]], delimiter=separator, skipinitialspace=True), []
                )
                if is_header(names):
                    self.names, self.separator, self.header_line = names, separator, number
                    self.body = text[line.end() :].encode()
                    self.quoted = self._uses_quotes()
                    return
        if not text.strip():
            raise InputError(f"{path} is empty.")
        first = sample(text.lstrip()[:200].splitlines()[:1])
        raise MissingHeader(
            f"{path} needs a header row that names {wanted}, but starts with {first}."
        )

    def read(self) -> pd.DataFrame:
        """Every record, with columns numbered from 0. ``line_of`` takes the frame's index."""
        numbers = [str(number) for number in range(len(self.names))]
        # Arrow is fast, but takes no space before an opening quote and no ragged row.
        if not (self.quoted and f'{self.separator} "'.encode() in self.body):
            with suppress(pa.ArrowInvalid):
                return pyarrow.csv.read_csv(
                    pa.BufferReader(self.body or b"\n"),
                    pyarrow.csv.ReadOptions(column_names=numbers, block_size=MAX_CELL_BYTES),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.separator,
                        quote_char='"' if self.quoted else False,
                        newlines_in_values=self.quoted,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(numbers, pa.large_string())
                    ),
                ).to_pandas()
        return pd.DataFrame([cells for _, cells in self._records()], columns=numbers, dtype=str)

    def line_of(self, record: int) -> int:
        return self._records(stop=record + 1)[-1][0]

    def _uses_quotes(self) -> bool:
        """Whether quotes enclose cells. In many tab-separated files they are plain text."""
        if b'"' not in self.body:
            return False
        gap = re.escape(self.separator) + r"\r\n"
        cell = f'(?:"(?:[^"]|"")*"|[^"{gap}][^{gap}]*|)'
        body = pa.array([self.body], pa.large_binary())
        if pc.match_substring_regex(body, f"^(?:{cell}[{gap}])*{cell}$")[0].as_py():
            return True
        if self.separator != "\t":
            self.quoted = True
            self._records()
        return False

    def _records(self, stop: int | None = None) -> list[tuple[int, list[str]]]:
        """The slow reader, for ragged rows and for naming lines: each record and its first line."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
        reader = csv.reader(
            io.StringIO(self.body.decode(), newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        records: list[tuple[int, list[str]]] = []
        width, line = len(self.names), self.header_line + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} cells under a header of {width}. "
                        f"A cell that holds {self.separator!r} needs double quotes around it."
                    )
                if (
                    0 < len(cells) < width
                    and not self.quoted
                    and records
                    and _left_open(records[-1][1])
                ):
                    raise InputError(
                        f"{self.path}, line {records[-1][0]}: a quoted cell runs on, but others "
                        "hold bare quotes. Quote those cells too, and double the quotes in them."
                    )
                if cells:
                    records.append((line, (cells + [""] * width)[:width]))
                if len(records) == stop:
                    break
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: a quote is not closed, or a cell is too long ({error})."
            ) from None
        return records


def _left_open(cells: list[str]) -> bool:
    return any(cell.startswith('"') and cell.count('"') % 2 for cell in cells)


def decode(path: Path, encoding: str) -> str:
    try:
        with pa.input_stream(path) as stream:
            return stream.read().decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Save it as UTF-8. "
            "For training data, the setting `encoding` can name another."
        ) from None
