import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from xfer_rec.cli import output


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.tsv.bz2"])
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.text('a7é ,\t"\n\r', min_size=1), st.floats(width=32, allow_nan=False)),
        max_size=5,
    )
)
def test_a_table_reads_back_as_it_was(tmp_path, monkeypatch, name, rows):
    monkeypatch.setattr(output, "_ROWS_AT_ONCE", 2)
    types = {'an "id", or so': "str", "score": np.float32}
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    frame = frame.assign(rank=range(len(rows)), fallback=frame["score"] > 0, empty=np.nan)
    output.deliver(frame, tmp_path / name)
    found = pd.read_csv(
        tmp_path / name, sep="\t" if "tsv" in name else ",", dtype=dict(frame.dtypes)
    )
    pd.testing.assert_frame_equal(found, frame, check_exact=True)


def test_a_whole_float_keeps_its_point(capsys):
    output.deliver(pd.DataFrame({"rank": [1, 2], "score": [-4.0, 0.5]}), None)
    assert capsys.readouterr().out == "rank,score\n1,-4.0\n2,0.5\n"
