"""Calibrate the scaling model's interval, and score it on each application while that is left out.

usage: python scaling_holdout.py CURVES.csv ...   (columns: benchmark, machine, nodes, seconds)

Each curve's largest node count is predicted without its last point, and without its last two. An
application is what a benchmark's name has before its first slash.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from scalewatch import fit_scaling
from scalewatch.analysis.models import Margins

CANDIDATES = [Margins(*each) for each in product(np.arange(20, 36) / 50, np.arange(12, 24) / 50)]
WIDEST = 3.05
"""The median of high over low that the calibration may reach."""
SOFTNESS = 0.05
"""A near miss counts for nearly half a hit, or a single point would decide."""


def predictions(curves: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (benchmark, _), curve in curves.groupby(["benchmark", "machine"]):
        times = curve.groupby("nodes")["seconds"].median()
        for withheld in (1, 2):
            if model := fit_scaling(times.index[:-withheld], times.iloc[:-withheld]):
                for number, margins in enumerate([*CANDIDATES, Margins()]):
                    found = model.predict(times.index[-1], margins=margins)
                    ratios = np.array([found.low, found.time, found.high]) / times.iloc[-1]
                    rows.append((benchmark.partition("/")[0], number, *ratios))
    table = pd.DataFrame(rows, columns=["application", "margins", "low", "time", "high"])
    room = np.log(np.minimum(table["high"], 1 / table["low"]))
    return table.assign(
        error=(table["time"] - 1).abs(),
        covered=room >= 0,
        score=1 / (1 + np.exp(-room / SOFTNESS)),
        width=table["high"] / table["low"],
    )


def calibrated(table: pd.DataFrame) -> int:
    """Returns the candidate that covers most. Many curves of one application weigh less each."""
    weights = table.groupby(["application", "margins"])["score"].transform("size") ** -0.5
    scores = (table["score"] * weights).groupby(table["margins"]).sum()
    is_narrow = table.groupby("margins")["width"].median() <= WIDEST
    return int(scores[is_narrow].drop(len(CANDIDATES), errors="ignore").idxmax())


def show(title: str, table: pd.DataFrame) -> None:
    figures = {"margins": "size", "error": "median", "covered": "mean", "width": "median"}
    table = pd.concat([table, table.assign(application="all")]).groupby("application").agg(figures)
    print(title, table.rename(columns={"margins": "predictions"}).round(2).to_string(), sep="\n")


if __name__ == "__main__":
    everything = predictions(pd.concat(map(pd.read_csv, sys.argv[1:])))
    left_out = [
        own[own["margins"] == calibrated(everything[everything["application"] != name])]
        for name, own in everything.groupby("application")
    ]
    show("Each with the margins that the others give:", pd.concat(left_out))
    show("With today's margins:", everything[everything["margins"] == len(CANDIDATES)])
    print("All together give", CANDIDATES[calibrated(everything)])
