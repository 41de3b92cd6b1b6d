"""Train on a Spark DataFrame, with one barrier task beside each rank."""

from xgbrun.spark._train import train

__all__ = ["train"]
