"""Parameters as xgboost.dask takes them. It ignores some that xgbrun would refuse."""

import json
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xgboost

from xgbrun._errors import InputError

# These are in effect, though a booster's configuration does not list them.
_UNLISTED = ("eval_metric", "verbosity")
_CONSTRAINTS = ("monotone_constraints", "interaction_constraints")


def usable_params(given: Mapping[str, Any], initial: xgboost.Booster | None) -> dict[str, Any]:
    """Return the parameters to train with. Warn of those that the library has no use for, as XGBoost does."""
    params = {name: value for name, value in dict(given).items() if value is not None}
    if params.get("booster") == "gblinear":
        raise NotImplementedError("the booster gblinear cannot be used for distributed training")
    if params.get("tree_method") == "exact":
        raise InputError("the tree method exact cannot be used for distributed training; use hist")
    for name in ("nthread", "n_jobs"):
        if int(params.get(name, 1)) < 1:  # It asks for all of a worker's threads, which is the default.
            del params[name]
    if initial is not None and _repeats_base_score(params, initial):
        del params["base_score"]

    unused = sorted(params.keys() - _known_names(params, initial))
    if unused:
        warnings.warn(f"these parameters are not used: {', '.join(unused)}", stacklevel=2)
    return {name: value for name, value in params.items() if name not in unused}


def rename_features(params: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Give other names to the features in the constraints."""
    params = dict(params)
    monotone, interactions = (params.get(name) for name in _CONSTRAINTS)
    if isinstance(monotone, Mapping):
        params["monotone_constraints"] = {names.get(name, name): sign for name, sign in monotone.items()}
    if isinstance(interactions, list | tuple):
        params["interaction_constraints"] = [[names.get(name, name) for name in group] for group in interactions]
    return params


def _repeats_base_score(params: Mapping[str, Any], model: xgboost.Booster) -> bool:
    if "base_score" not in params:
        return False
    stored = json.loads(json.loads(model.save_config())["learner"]["learner_model_param"]["base_score"])
    return bool(np.all(np.float32(params["base_score"]) == np.float32(stored)))


def _known_names(params: Mapping[str, Any], initial: xgboost.Booster | None) -> set[str]:
    """Ask the library which parameters it has with this objective, booster and these metrics."""
    # This process may have no GPU, and the probe has none of the features that the constraints name.
    probed = {name: value for name, value in params.items() if name not in ("device", *_CONSTRAINTS)}
    with xgboost.config_context(verbosity=0):
        width = 1 if initial is None else initial.num_features()
        probed |= {"num_feature": width, "validate_parameters": False, "verbosity": 0}
        probe = xgboost.Booster(probed, model_file=initial)
        return {*_UNLISTED, *_keys(json.loads(probe.save_config()))}


def _keys(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        yield from config
        config = list(config.values())
    if isinstance(config, list):
        for value in config:
            yield from _keys(value)
