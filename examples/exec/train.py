"""Train one model on all ranks with Python's xgboost:

xgbrun exec --workers 2 -- python examples/exec/train.py
"""

import json
import os

import numpy as np
import xgboost
from xgboost import collective


def main() -> None:
    with collective.CommunicatorContext(**json.loads(os.environ["XGBRUN_RABIT_ARGS"])):
        # Each rank would load its own rows here.
        x = np.random.default_rng(collective.get_rank()).random((1000, 4))
        booster = xgboost.train({"max_depth": 3}, xgboost.DMatrix(x, label=x[:, 0] + x[:, 1]), 10)
        root = json.loads(booster.get_dump(with_stats=True, dump_format="json")[0])
        print(f"rank {collective.get_rank()} of {collective.get_world_size()} trained on {root['cover']} rows")


if __name__ == "__main__":
    main()
