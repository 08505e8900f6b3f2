"""Predict each scaling curve's largest node count, without its last point and its last two.

usage: python scaling_holdout.py CURVES.csv   (columns: benchmark, machine, nodes, seconds)
"""

import sys

import pandas as pd

from scalewatch import fit_scaling

if __name__ == "__main__":
    scores = []
    for (benchmark, _), curve in pd.read_csv(sys.argv[1]).groupby(["benchmark", "machine"]):
        times = curve.groupby("nodes")["seconds"].median()
        for withheld in (1, 2):
            if model := fit_scaling(times.index[:-withheld], times.iloc[:-withheld]):
                actual, predicted = times.iloc[-1], model.predict(times.index[-1])
                error, width = abs(predicted.time / actual - 1), predicted.high / predicted.low
                scores.append((benchmark, error, predicted.low <= actual <= predicted.high, width))
    table = pd.DataFrame(scores, columns=["benchmark", "error", "covered", "high_over_low"])
    table = pd.concat([table, table.assign(benchmark="all")])
    figures = {"benchmark": "size", "error": "median", "covered": "mean", "high_over_low": "median"}
    print(table.groupby("benchmark").agg(figures).round(3).to_string())
