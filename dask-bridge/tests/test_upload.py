"""The requests of an upload, as protobuf and Arrow read them."""

import numpy as np
import pyarrow as pa
import pytest

from xgbrun import _protocol as protocol
from xgbrun._upload import send_tables


def chunks_of(tables):
    sent = []
    send_tables(tables, sent.append)
    return [protocol.Request.FromString(request).chunk for request in sent]


@pytest.mark.parametrize("rows", [0, 1, 2000, 300_000])
def test_the_chunks_are_the_tables(rows):
    text = pa.array(np.arange(rows) % 7).cast(pa.string())
    table = pa.table({"x": np.arange(rows), "view": text.cast(pa.string_view()), "codes": text.dictionary_encode()})
    chunks = chunks_of([table, table])
    assert [chunk.last for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert max(len(chunk.data) for chunk in chunks) <= 2**20
    received = pa.ipc.open_stream(b"".join(chunk.data for chunk in chunks)).read_all()
    assert received == pa.concat_tables([table, table])


def test_no_tables_are_no_bytes():
    chunks = chunks_of([])
    assert chunks[-1].last
    assert not any(chunk.data for chunk in chunks)
