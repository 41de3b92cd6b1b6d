"""Train, tune, judge and score on Ray Datasets."""

from xgbrun.ray._predict import predict
from xgbrun.ray._train import cv, evaluate, train, tune

__all__ = ["cv", "evaluate", "predict", "train", "tune"]
