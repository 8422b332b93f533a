"""Where a verb's table goes: a file, a pipe or the terminal."""

import logging
import sys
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
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2"}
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
        frame.to_csv(sys.stdout, index=False)
    else:
        show_table(list(frame), frame.head(_ROWS_ON_A_TERMINAL).itertuples(index=False))
        if len(frame) > _ROWS_ON_A_TERMINAL:
            print(f"There are {len(frame):,} rows in all. output=FILE writes them.")


def _write(frame: "pd.DataFrame", file: IO[bytes], suffixes: list[str]) -> None:
    compression = _COMPRESSIONS.get("".join(suffixes[-1:]))
    if ".json" in suffixes:
        frame.to_json(file, orient="records", compression=compression)
    else:
        separator = "\t" if ".tsv" in suffixes else ","
        frame.to_csv(file, sep=separator, index=False, compression=compression)
