"""Write the flights sample: python make.py FLIGHTS_3M_PARQUET. See README.md."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Rows in each file. They are uneven on purpose, and part-10 sorts before part-2 as text.
FILES = {
    "train": {"part-1": 61_000, "part-2": 3_500, "part-3": 30_000, "part-4": 500, "part-10": 25_000},
    "valid": {"part-1": 22_000, "part-2": 8_000},
}


def describe(flights: pa.Table) -> pa.Table:
    """Keep what is known before departure, and whether the flight was over 15 minutes late."""
    when = flights["date"]
    return pa.table(
        {
            "day_of_year": pc.day_of_year(when).cast(pa.int16()),
            "weekday": pc.strftime(when, "%a", locale="C"),
            "departure": pc.add(pc.multiply(pc.hour(when), 60), pc.minute(when)).cast(pa.int16()),
            "distance": flights["distance"].cast(pa.int32()),
            "origin": flights["origin"].cast(pa.string()),
            "destination": flights["destination"].cast(pa.string()),
            "late": pc.greater(flights["delay"], 15).cast(pa.int8()),
        }
    )


def main(source: str) -> None:
    flights = pq.read_table(source)
    order = np.random.default_rng(2001).permutation(len(flights))
    for split, files in FILES.items():
        rows = sum(files.values())
        sample, order = describe(flights.take(np.sort(order[:rows]))), order[rows:]
        folder = Path(__file__).parent / split
        folder.mkdir(exist_ok=True)
        for name, size in files.items():
            path = folder / f"{name}.parquet"
            pq.write_table(sample[:size], path, compression="zstd", row_group_size=16_384)
            sample = sample[size:]


if __name__ == "__main__":
    main(sys.argv[1])
