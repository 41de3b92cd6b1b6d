"""The matrices of xgboost.dask. Here they only keep collections in the cluster's memory, for `train` to send."""

import asyncio
from collections.abc import Generator, Sequence
from typing import Any, Self

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np

from xgbrun._errors import InputError
from xgbrun.compat.dask._clients import call
from xgbrun.dask._fit import Rows
from xgbrun.dask._frames import Collection, is_collection


class DaskDMatrix:
    """Features, with their labels and other roles. Making one computes them; with an asynchronous client, await it."""

    def __init__(
        self,
        client: distributed.Client | None,
        data: dd.DataFrame | da.Array,
        label: Collection | None = None,
        *,
        weight: Collection | None = None,
        base_margin: Collection | None = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        group: Collection | None = None,
        qid: Collection | None = None,
        label_lower_bound: Collection | None = None,
        label_upper_bound: Collection | None = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        if group is not None:
            raise NotImplementedError("the sizes of groups are not taken on Dask; give each row's query as qid")
        check_features(data)
        self._rows = Rows.of(
            data,
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=_as_integers(qid),
            label_lower=label_lower_bound,
            label_upper=label_upper_bound,
        )
        for role, values in self._rows.roles.items():
            if not is_collection(values):
                raise TypeError(f"{role} must be a Dask DataFrame, Series or array, not {type(values).__name__}")
        for name, listed in {"feature_names": feature_names, "feature_types": feature_types}.items():
            if listed is not None and len(listed) != self.num_col():
                raise InputError(f"the data has {self.num_col()} columns, but {name} has {len(listed)}")
        self.missing = np.nan if missing is None else missing
        self.feature_names = None if feature_names is None else list(feature_names)
        self.feature_types = None if feature_types is None else list(feature_types)
        self.feature_weights = feature_weights
        self.enable_categorical = enable_categorical
        computing = call(client, self._compute)
        self._computing = None if computing is None else asyncio.ensure_future(computing)

    def __await__(self) -> Generator[Any, None, Self]:
        if self._computing is not None:
            yield from self._computing.__await__()
        return self

    def num_col(self) -> int:
        return int(self._rows.features.shape[1])

    def _compute(self, client: Any) -> None:
        # Dask's tuning would merge the small files of the features and of the labels by different amounts.
        with dask.config.set({"optimization.tune.active": False}):
            features, *roles = persisted = client.persist([self._rows.features, *self._rows.roles.values()])
        with client.as_current():
            for future in distributed.wait(persisted).done:
                if future.status == "error":
                    future.result()
        self._rows = Rows(features, dict(zip(self._rows.roles, roles, strict=True)))
        if is_collection(self.feature_weights):
            self.feature_weights = client.compute(self.feature_weights, sync=True)


class DaskQuantileDMatrix(DaskDMatrix):
    """The same, with a `max_bin`. xgbrun always trains on bins and judges on plain values, so `ref` is not needed."""

    def __init__(
        self,
        client: distributed.Client | None,
        data: dd.DataFrame | da.Array,
        label: Collection | None = None,
        *,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        max_quantile_batches: int | None = None,
        **others: Any,
    ) -> None:
        super().__init__(client, data, label, **others)
        self.max_bin = max_bin


def _as_integers(queries: Any) -> Any:
    """xgbrun refuses floats as queries. XGBoost takes them, as they come from one array with the features."""
    is_float = isinstance(queries, da.Array | dd.Series) and queries.dtype.kind == "f"
    return queries.astype("int64") if is_float else queries


def check_features(data: Any) -> None:
    if not isinstance(data, dd.DataFrame | da.Array):
        raise TypeError(
            f"the data must be a Dask DataFrame or array, not {type(data).__module__}.{type(data).__name__}"
        )
    if data.ndim != 2:
        raise InputError(f"the data must have 2 dimensions, not {data.ndim}")
