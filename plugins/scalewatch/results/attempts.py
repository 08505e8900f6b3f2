"""Clearing a task measures and judges afresh. Only the latest attempt counts."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.identities import LAUNCH_ID, LaunchId
from scalewatch.model.series import SERIES_KEY
from scalewatch.results.points import varies


def replaced_launches(launch_ids: pa.ChunkedArray) -> list[str]:
    """Returns the ids for which a later attempt at the same launch is stored."""
    is_first_attempt = pc.match_substring_regex(launch_ids, r"^\w+-0-\d+$")
    unusual = launch_ids.filter(pc.invert(is_first_attempt))
    unusual = unusual.filter(pc.match_substring_regex(unusual, f"^{LAUNCH_ID.pattern}$")).unique()
    if not len(unusual):
        return []
    others = filter(None, map(LaunchId.parse, unusual.to_pylist()))
    orders = pa.array({launch.order for launch in others}, pa.string())
    is_concerned = pc.is_in(pc.utf8_slice_codeunits(launch_ids, 0, 12), orders)
    concerned = launch_ids.filter(is_concerned).unique()
    attempts = defaultdict(list)
    for launch in filter(None, map(LaunchId.parse, concerned.to_pylist())):
        attempts[launch.order, launch.index].append(launch)
    return [
        str(launch)
        for tried in attempts.values()
        for launch in sorted(tried, key=lambda launch: (launch.generation, launch.made))[:-1]
    ]


def in_last_conclusion(verdicts: pa.Table) -> pc.Expression:
    """Returns a filter for the verdicts that their run stored last."""
    runs = verdicts.group_by("run_id", use_threads=False).aggregate([("conclusion", "last")])
    is_named = pc.field("conclusion_last") != ""
    named = runs.filter(is_named)["conclusion_last"].combine_chunks()
    unnamed = runs.filter(~is_named)["run_id"].combine_chunks()
    return pc.field("conclusion").isin(named) | pc.field("run_id").isin(unnamed)


def without_repeats(verdicts: pa.Table) -> pa.Table:
    """Keeps a run's last verdict on each series, among those that name no conclusion."""
    unnamed = pc.equal(verdicts["conclusion"], "")
    if not pc.any(unnamed).as_py():
        return verdicts
    rows = pa.array(np.arange(verdicts.num_rows))
    # The first release judged a case that was never launched under a null testbed.
    key = ["run_id", *(n for n in SERIES_KEY if n != "testbed" and varies(verdicts[n]))]
    last = verdicts.append_column("row", rows).group_by(key).aggregate([("row", "max")])
    if last.num_rows == verdicts.num_rows:
        return verdicts
    return verdicts.filter(pc.or_(pc.invert(unnamed), pc.is_in(rows, last["row_max"])))
