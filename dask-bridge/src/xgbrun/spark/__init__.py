"""Train, tune and judge on a Spark DataFrame, with one barrier task beside each rank."""

from xgbrun.spark._train import cv, evaluate, train, tune

__all__ = ["cv", "evaluate", "train", "tune"]
