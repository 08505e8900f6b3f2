"""Fit each scaling curve without its largest node count, and predict that one.

usage: python scaling_holdout.py TIMES.csv   (columns: benchmark, framework, nodes, status, seconds)
"""

import sys

import pandas as pd

from scalewatch.analysis.models import fit_scaling

if __name__ == "__main__":
    runs = pd.read_csv(sys.argv[1]).query("status == 'success'")
    for (benchmark, framework), curve in runs.groupby(["benchmark", "framework"]):
        times = curve.groupby("nodes")["seconds"].median()
        model = fit_scaling(times.index[:-1], times.iloc[:-1])
        print(f"{benchmark} ({framework}) on {', '.join(map(str, times.index))} nodes: ", end="")
        if model is None:
            print("too few node counts")
            continue
        actual, predicted = times.iloc[-1], model.predict(times.index[-1])
        print(
            f"took {actual:.1f} s, predicted {predicted.time:.1f} s "
            f"({predicted.time / actual - 1:+.0%}; {predicted.low:.1f} to {predicted.high:.1f}), "
            f"serial fraction {model.serial_fraction:.2%}, communication: {model.growth}"
        )
