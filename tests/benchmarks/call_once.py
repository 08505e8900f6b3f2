"""Run under mpiexec: calls each benchmark once and saves what every rank passed and got."""

import importlib
import json
import sys

import torch
from mpi4py import MPI


class Once:
    comm = MPI.COMM_WORLD
    device = "cpu"

    def __init__(self):
        self.seen = {}

    def __call__(self, function, *arguments, **keywords):
        result = function(*arguments, **keywords)
        self.seen["inputs"] = [each for each in arguments if isinstance(each, torch.Tensor)]
        if not isinstance(result, torch.nn.Module):
            self.seen["result"] = result
        return result

    def record(self, name, value, better):
        self.seen[name] = value


folder, calls, out = sys.argv[1:]
sys.path.insert(0, folder)
suite = importlib.import_module("suite")
seen = {}
for label, (name, params) in json.loads(calls).items():
    benchmark = Once()
    getattr(suite, name)(benchmark, **params)
    seen[label] = benchmark.seen
torch.save(seen, f"{out}/{MPI.COMM_WORLD.rank}.pt")
