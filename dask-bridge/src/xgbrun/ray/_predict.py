"""Scoring on Ray."""

import warnings
from typing import Unpack

import pyarrow as pa
from ray.data import Dataset

from xgbrun._options import Names
from xgbrun._predictor import PredictOptions, check_options, load
from xgbrun._result import Model
from xgbrun._scoring import Scoring


def predict(
    model: Model, data: Dataset, *, base_margin: Names | None = None, **options: Unpack[PredictOptions]
) -> Dataset:
    """Return lazy predictions, with a block for each block of `data`.

    The columns and the keywords are those of `xgbrun.Predictor.predict` for a frame. Each task reserves `threads`
    CPUs, or one. Ray does not keep the order of blocks by default, so `keep` a key.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a ray.data.Dataset, not {type(data).__name__}")
    given = check_options(options)
    scoring = Scoring(load(model), {**given, "base_margin": base_margin})
    schema = data.schema(fetch_if_missing=False)  # Ray knows that of files, but not what a function will give.
    if schema is not None:
        data = data.select_columns(scoring.needed(schema.names))
        if isinstance(schema.base_schema, pa.Schema):
            scoring.arrow(schema.base_schema.empty_table(), "data", lambda _: None)

    def score(block: pa.Table) -> pa.Table:
        return scoring.arrow(block, "data", warnings.warn)

    return data.map_batches(score, batch_size=None, batch_format="pyarrow", num_cpus=given["threads"])
