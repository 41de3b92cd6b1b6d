"""Arrow tables as the requests that carry one partition to the plugin.

The requests are encoded here, with one copy of the rows. protobuf would make four more. In a Dask worker each of those
is slow, because Dask has malloc hand large blocks back to the system at once.
"""

import io
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from xgbrun import _protocol as protocol

_CHUNK_FIELD = 2  # Request.chunk
_DATA_FIELD = 1  # Chunk.data
_BATCH_VALUES = 1 << 19
_FEWEST_BATCH_ROWS = 1 << 12
_MOST_BATCH_ROWS = 1 << 16


def send_tables(tables: Iterable[pa.Table], send: Callable[[bytes], None]) -> None:
    """Pass `send` the encoded requests for tables of one schema. Without tables, the partition is empty."""
    sink = _Sink(send)
    writer = None
    for table in tables:
        writer = writer or pa.ipc.new_stream(sink, table.schema)
        writer.write_table(table, max_chunksize=_batch_rows(table))
    if writer:
        writer.close()
    sink.send_chunk()
    send(protocol.Request(chunk={"last": True}).SerializeToString())


def _batch_rows(table: pa.Table) -> int:
    """Keep batches small, as the plugin holds a whole one in memory, yet worth storing their dictionaries with each."""
    encoded = [column for column in table.columns if pa.types.is_dictionary(column.type)]
    dictionary_sizes = [len(chunk.dictionary) for column in encoded for chunk in column.chunks]
    rows: int = max(_BATCH_VALUES // max(table.num_columns, 1), _FEWEST_BATCH_ROWS, *dictionary_sizes)
    return min(rows, _MOST_BATCH_ROWS)


class _Sink(io.RawIOBase):
    """Gathers Arrow's writes into chunks."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._chunk = memoryview(bytearray(protocol.CHUNK_SIZE))
        self._size = 0
        """How much of the chunk is filled."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        written = len(rest)
        while rest:
            size = min(len(rest), protocol.CHUNK_SIZE - self._size)
            self._chunk[self._size : self._size + size] = rest[:size]
            self._size += size
            rest = rest[size:]
            if self._size == protocol.CHUNK_SIZE:
                self.send_chunk()
        return written

    def send_chunk(self) -> None:
        """Send what has been gathered, as `Request(chunk={"data": ...})`."""
        data_header = _header(_DATA_FIELD, self._size)
        chunk_header = _header(_CHUNK_FIELD, len(data_header) + self._size)
        self._send(b"".join((chunk_header, data_header, self._chunk[: self._size])))
        self._size = 0


def _header(field: int, size: int) -> bytes:
    """Return what protobuf puts before so many bytes of a field: its number and wire type, and their count."""
    length_delimited = 2
    return _varint(field << 3 | length_delimited) + _varint(size)


def _varint(number: int) -> bytes:
    """Encode a number seven bits at a time, from the lowest. The high bit of a byte says that another follows."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
