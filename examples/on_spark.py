"""Scores an MLlib model from its vector column of probabilities, in a local Spark session."""

import os
import sys

from pyspark.ml.classification import NaiveBayes
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession, functions

import streamfit as sf


def main(spark):
    label = functions.col("id") % 3
    features = array_to_vector(functions.array(label + functions.randn(seed=0) / 2))
    rows = spark.range(30_000).select(label.alias("label"), features.alias("features"))
    predictions = NaiveBayes(modelType="gaussian").fit(rows).transform(rows)

    suite = sf.MetricSet([sf.Accuracy(), sf.CrossEntropy(), sf.AUC(average="macro")])
    scores = sf.evaluate(predictions, suite, y_true="label", y_pred="probability")
    print(scores.result())
    return predictions, scores


if __name__ == "__main__":
    os.environ["PYSPARK_PYTHON"] = sys.executable  # the workers need streamfit too
    local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": False}
    main(SparkSession.builder.master("local[2]").config(map=local).getOrCreate())
