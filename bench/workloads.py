"""Seeded tables with a binary `label`, as folders of Parquet files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

DATA = Path(__file__).parent.parent / ".tools" / "workloads"
PARAMS = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1, "eval_metric": "logloss"}
ROUNDS = 100
SUBSAMPLE = 0.8
"""For the one job that samples rows."""

type Rows = tuple[dict[str, Any], Any]
"""Features by name, and the log-odds of each row's label."""


def numbers(random: np.random.Generator, rows: int, columns: int) -> Rows:
    """Normal values. Twenty columns matter, through sums, products, a wave and a step."""
    x = random.standard_normal((columns, rows), np.float32)
    slopes = np.random.default_rng(0).normal(scale=1 / 3, size=20)
    odds = slopes @ x[:20] + x[0] * x[1] + np.sin(3 * x[2]) + np.where(x[3] > 0.5, x[4], 0)
    return {f"f{i}": values for i, values in enumerate(x)}, odds


def text_and_nulls(random: np.random.Generator, rows: int, _: int) -> Rows:
    """Six skewed text columns, and six of numbers. A tenth of two of those is null."""
    effects, features, odds = np.random.default_rng(0), {}, np.zeros(rows)
    for i, categories in enumerate([7, 12, 31, 22, 300, 300]):
        chosen = (random.random(rows) ** 2 * categories).astype(int)
        features[f"c{i}"] = pa.array([f"v{i}_{n}" for n in range(categories)]).take(chosen)
        odds += effects.normal(scale=0.5, size=categories)[chosen]
    for i, x in enumerate(random.standard_normal((6, rows))):
        nulls = random.random(rows) < 0.1 if i < 2 else None
        features[f"n{i}"] = pa.array(np.trunc(100 * x).astype(int) if i % 2 else x, mask=nulls)
        odds += 0.5 * np.sin((i + 1) * x)
    return features, odds


def log_loss(labels: Any, predictions: Any) -> float:
    return float(-np.log(np.where(labels == 1, predictions, 1 - predictions.astype(float))).mean())


@dataclass(frozen=True)
class Workload:
    """There is a validation file for every eight training files."""

    name: str
    draw: Callable[[np.random.Generator, int, int], Rows]
    rows: int
    columns: int
    files: int = 16
    seed: int = 0

    def redrawn(self, seed: int) -> "Workload":
        """Other rows from the same distribution."""
        return replace(self, name=f"{self.name}-{seed}", seed=seed) if seed else self

    def make(self) -> Path:
        """Write the files unless they are there, and return the folder of `train` and `valid`."""
        folder = DATA / self.name
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            for place, (part, files) in enumerate([("train", self.files), ("valid", self.files // 8)]):
                (draft / part).mkdir(parents=True, exist_ok=True)
                for number in range(files):
                    random = np.random.default_rng([2 * self.seed + place, number])
                    features, odds = self.draw(random, self.rows // self.files, self.columns)
                    label = (random.logistic(size=len(odds)) < odds).astype(np.float32)
                    pq.write_table(pa.table(features | {"label": label}), draft / part / f"part-{number:03}.parquet")
            draft.rename(folder)
        return folder

    def make_joined(self, files: int) -> Path:
        """Return a folder of `files` files, each with an even share of both sets. The column `is_valid` tells which.

        The sets are interleaved, since xgboost.spark fails on a batch of plain columns that has rows of only one.
        """
        sets, folder = self.make(), DATA / f"{self.name}-joined-{files}"
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            draft.mkdir(exist_ok=True)
            for number in range(files):
                shares = []
                for part in ("train", "valid"):
                    table = pq.read_table(sorted((sets / part).iterdir())[number::files])
                    shares.append(table.append_column("is_valid", pa.repeat(part == "valid", len(table))))
                places = np.concatenate([np.linspace(0, 1, len(share)) for share in shares])
                joined = pa.concat_tables(shares).take(places.argsort(kind="stable"))
                pq.write_table(joined, draft / f"part-{number:03}.parquet", self.rows // self.files)
            draft.rename(folder)
        return folder

    @property
    def raw_mib(self) -> float:
        """The training features as float32."""
        return 4 * self.rows * self.columns / 2**20

    @property
    def all_mib(self) -> float:
        """The features and labels of both sets as float32."""
        return 4 * (self.rows + self.rows // 8) * (self.columns + 1) / 2**20


def make_flights() -> Path:
    """Copy the repository's real flights. Half of the later ones are `valid`, and the other half `third`."""
    folder, source = DATA / "flights", Path(__file__).parent.parent / "testdata" / "flights"
    train, later = (pq.read_table(source / part).rename_columns({"late": "label"}) for part in ("train", "valid"))
    for part, table in {"train": train, "valid": later[::2], "third": later[1::2]}.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / part / "part-000.parquet")
    return folder


TALL = Workload("tall", numbers, 2_000_000, 28)
WIDE = Workload("wide", numbers, 100_000, 500)
MIXED = Workload("mixed", text_and_nulls, 2_000_000, 12)
TEN_TALL = Workload("ten-tall", numbers, 20_000_000, 28, files=160)
LARGE = Workload("large", numbers, 1_600_000, 200, files=64)
TINY = Workload("tiny", numbers, 1000, 20, files=8)

TUNED = [replace(whole, name=f"{whole.name}-32k", rows=32_000) for whole in (TALL, MIXED)]
"""Cut down, so that hundreds of trials fit into the time of a benchmark."""
TUNED_PARAMS = {"objective": "binary:logistic", "eval_metric": "logloss"}
SPACE = {
    "alpha": "0.01..10:log",
    "colsample_bytree": "0.5..1",
    "eta": "0.01..0.3:log",
    "lambda": "0.1..100:log",
    "max_depth": "3..10",
    "min_child_weight": "1..100:log",
    "subsample": "0.5..1",
}
"""What `xgbrun tune` searches by default."""
