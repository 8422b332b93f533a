"""Where a verb's table goes: a file, a pipe or the terminal."""

import bz2
import gzip
import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from xfer_rec.cli.display import show_table
from xfer_rec.errors import SettingError
from xfer_rec.settings import checked
from xfer_rec.storage import replacing

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_ROWS_ON_A_TERMINAL = 200
_ROWS_AT_ONCE = 2**18
_COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_NOT_WRITTEN = (".parquet", ".feather", ".xlsx", ".xls", ".zip", ".xz", ".zst")


def output_file(settings: dict[str, Any], *inputs: str) -> Path | None:
    if settings["output"] is None:
        return None
    output = Path(checked("output", settings["output"], str)).expanduser()
    if output.is_dir():
        raise SettingError("output", f"should be a file, but {output} is a folder.")
    if output.suffix.lower() in _NOT_WRITTEN:
        raise SettingError("output", f"cannot write {output.suffix}. Choose .csv, .tsv or .json.")
    paths = _leaves([settings[key] for key in inputs])
    if output.suffix == ".ckpt" or any(
        output.resolve() == Path(path).expanduser().resolve()
        for path in [checked("checkpoint", settings["checkpoint"], str), *paths]
        if isinstance(path, str)
    ):
        raise SettingError("output", f"writing {output} would replace an input or a checkpoint.")
    return output


def _leaves(value: Any) -> list[Any]:
    if not isinstance(value, list | dict):
        return [value]
    return [
        leaf
        for inner in (value.values() if isinstance(value, dict) else value)
        for leaf in _leaves(inner)
    ]


def deliver(frame: "pd.DataFrame", output: Path | None) -> None:
    if output:
        with replacing(output) as file:
            _write(frame, file, [suffix.lower() for suffix in output.suffixes])
        log.info("Wrote %d rows to %s", len(frame), output)
    elif not sys.stdout.isatty():
        for lines in _lines(frame, ","):
            sys.stdout.write(lines.decode())
    else:
        show_table(list(frame), frame.head(_ROWS_ON_A_TERMINAL).itertuples(index=False))
        if len(frame) > _ROWS_ON_A_TERMINAL:
            print(f"There are {len(frame):,} rows in all. output=FILE writes them.")


def _write(frame: "pd.DataFrame", file: IO[bytes], suffixes: list[str]) -> None:
    compressed = _COMPRESSIONS.get("".join(suffixes[-1:]), lambda file, _: nullcontext(file))
    with compressed(file, "wb") as stream:
        if ".json" in suffixes:
            frame.to_json(stream, orient="records")
        else:
            stream.writelines(_lines(frame, "\t" if ".tsv" in suffixes else ","))


def _lines(frame: "pd.DataFrame", separator: str) -> Iterator[bytes]:
    """Delimited text. pandas' writer takes five times as long, and Arrow's quotes every text."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    def cells(column: "pd.Series") -> pa.Array:
        if column.dtype.kind in "iuf":
            numbers = pa.array(column).cast(pa.large_string())
            # Without its point, a column of whole floats would read back as integers.
            whole = column.dtype.kind == "f" and (column == column.round()).any()
            return pc.replace_substring_regex(numbers, r"^-?\d+$", r"\0.0") if whole else numbers
        text = column.astype("str")
        if (special := text.str.contains(f'[{separator}"\r\n]')).any():
            text = text.mask(special, '"' + text.str.replace('"', '""') + '"')
        return pa.array(text)

    gap, end = (pa.scalar(each, pa.large_string()) for each in (separator, "\n"))
    runs = (frame.iloc[at : at + _ROWS_AT_ONCE] for at in range(0, len(frame), _ROWS_AT_ONCE))
    for rows in chain([pd.DataFrame([list(frame)])], runs):
        columns = (cells(column) for _, column in rows.items())
        lines = pc.binary_join_element_wise(*columns, gap, null_handling="replace")
        whole = pa.LargeListArray.from_arrays(
            [0, len(lines)], lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
        )
        yield pc.binary_join(whole, end)[0].as_buffer().to_pybytes() + b"\n"
