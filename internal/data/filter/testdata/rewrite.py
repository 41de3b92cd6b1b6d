"""Usage: rewrite.py FOLDER polars|deltalake

Writes the table of oracle.py again with another library, into a subfolder of that name, with the same row groups.
Its pages are tiny, since writers go wrong where they merge the statistics of pages.
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq

folder, library = Path(sys.argv[1]), sys.argv[2]
source = pq.ParquetFile(folder / "pyarrow/all.parquet")
table, block = source.read(), source.metadata.row_group(0).num_rows

if library == "polars":
    import polars

    (folder / library).mkdir()
    frame = polars.from_arrow(table.drop_columns(["d256"]))
    frame.write_parquet(folder / library / "all.parquet", row_group_size=block, data_page_size=1)
else:
    import deltalake

    in_delta = ["i8", "i16", "i32", "i64", "f32", "f64", "d128", "s", "date", "timestamp", "ok", "u"]
    properties = deltalake.WriterProperties(max_row_group_size=block, data_page_row_count_limit=2, write_batch_size=2)
    deltalake.write_deltalake(folder / "delta", table.select(in_delta), writer_properties=properties)
    (folder / library).mkdir()
    (written,) = (folder / "delta").glob("*.parquet")
    written.rename(folder / library / "all.parquet")
