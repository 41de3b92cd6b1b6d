"""Bad data gives exit code 2 and one message, the same whichever rank met it.

The soak gives every case to one worker and to three. Otherwise most cases go to just one of the two.
"""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import SOAK, binary, put, spoil, write_ipc

TABLE = put(binary(900), y=np.arange(900) % 2 * 1.0, w=np.ones(900), q=np.arange(900) // 10)
LOGISTIC = {"p": {"objective": "binary:logistic"}}


pytestmark = pytest.mark.soak


def refusal(bench, workers, **options):
    (message,) = {bench.refuse(workers=n, **options) for n in ((1, 3) if SOAK else (workers,))}
    return message


# One value for each role. Go tests give the others to the same checks, without a process.
BAD_VALUES = [
    ("y", 2.0, LOGISTIC, 'label "y" is 2, but binary:logistic needs labels between 0 and 1'),
    ("w", -1.0, {"weight": "w"}, 'weight "w" is -1'),
    ("w", np.nan, {"base_margin": "w"}, 'base margin "w" is NaN'),
    ("w", 0.5, {"label": [], "label_lower": "y", "label_upper": "w"}, "below the lower bound"),
    ("q", None, {"group": "q"}, 'group "q" is null'),
    ("a", -np.inf, {}, 'feature "a" is -Inf'),
]
MORE_BAD_VALUES = [
    ("y", None, {}, 'label "y" is null'),
    ("y", np.nan, {}, 'label "y" is NaN'),
    ("y", np.inf, {}, "labels must be finite"),
    ("y", -1.0, {"p": {"objective": "count:poisson"}}, "labels of 0 or more"),
    ("y", 0.5, {"p": {"objective": "multi:softprob"}}, "whole numbers"),
    ("y", 3.0, {"p": {"num_class": 3}}, "whole numbers from 0 to 2"),
    ("y", 32.0, {"group": "q"}, "ndcg_exp_gain"),
    ("w", None, {"weight": "w"}, 'weight "w" is null'),
    ("a", 1e39, {}, "infinite as a float32"),
    ("w", 1.5, {"categorical": "w"}, "whole number"),
]


@pytest.mark.parametrize("column, value, options, expected", BAD_VALUES + MORE_BAD_VALUES if SOAK else BAD_VALUES)
def test_bad_value(bench, column, value, options, expected):
    data = bench.write("data", spoil(TABLE, column, 701, value), [450], row_group_size=100)
    message = refusal(bench, 3, data=data, **options)
    assert message.startswith(f"{data}/part-1.parquet, row 252: ") and f'"{column}"' in message and expected in message


def test_bad_validation_label(bench):
    valid = bench.write("valid", spoil(TABLE, "y", 899, 7.0))
    message = refusal(bench, 1, data=bench.write("data", TABLE), valid=valid, p={"objective": "multi:softprob"})
    assert message.startswith(f'{valid}/part-0.parquet, row 900: label "y" is 7')


def test_of_many_bad_values_the_first_is_named(bench):
    table = TABLE
    for column, row in [("a", 800), ("a", 500), ("b", 400), ("y", 399)]:
        table = spoil(table, column, row, np.inf)
    assert 'row 400: label "y"' in refusal(bench, 3, data=bench.write("data", table))


def test_all_weights_zero(bench):
    data = bench.write("data", put(TABLE, w=np.zeros(900)))
    assert "is 0 in every training row" in refusal(bench, 1, data=data, weight="w")


@pytest.mark.parametrize("value", [["a", "b"], {"x": 1}, b"\xff"] if SOAK else [["a", "b"]])
def test_unsupported_type(bench, value):
    data = bench.write("data", put(TABLE, odd=[value] * 900))
    assert refusal(bench, 1, data=data).startswith(f'{data}/part-0.parquet: column "odd" has the unsupported type')


WRITERS = {
    "parquet": lambda path: pq.write_table(TABLE, path, row_group_size=300, write_page_checksum=True),
    "file": lambda path: write_ipc(path, TABLE, rows=300, compression="zstd"),
    "stream": lambda path: write_ipc(path, TABLE, pa.ipc.new_stream, rows=300),
}


@pytest.mark.parametrize("writer", WRITERS if SOAK else ["parquet"])
@pytest.mark.parametrize("keep", [0, 3, 100, 10_000, -8, -1] if SOAK else [10_000])
def test_truncated_file(bench, writer, keep):
    data = bench.write("data", TABLE)
    path = data / "part-1.data"
    WRITERS[writer](path)
    path.write_bytes(path.read_bytes()[:keep])
    assert refusal(bench, 3, data=data).startswith(f"{path}: ")


@pytest.mark.parametrize("checksums", [True, False], ids=["a bit under a checksum", "a page header"])
def test_damaged_page(bench, checksums):
    data = bench.write(
        "data", TABLE, row_group_size=300, compression="none", use_dictionary=False, write_page_checksum=checksums
    )
    path = data / "part-0.parquet"
    start, content = pq.read_metadata(path).row_group(2).column(0).data_page_offset, bytearray(path.read_bytes())
    if checksums:
        content[start + 1000] ^= 1
    else:
        content[start : start + 12] = b"\0" * 12
    path.write_bytes(content)
    assert refusal(bench, 3, data=data).startswith(f'{path}: column "a" of row group 3 is damaged')


def test_a_failed_job_leaves_the_old_model(bench):
    old = bench.train(data=bench.write("good", TABLE))
    before = old.model.read_bytes()
    bench.refuse(data=bench.write("bad", spoil(TABLE, "y", 5, None)), model=old.model)
    assert old.model.read_bytes() == before
