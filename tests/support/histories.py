"""Awkward histories, each played once through the real commands on the simulated cluster.

A story returns what a user would have seen. Tests play one seed, and
benchmarks/self/awkward_histories.py plays many.
"""

import math

import scalewatch
from support.simulated_cluster import gaussian, two_modes

NOISE = 0.02


def begin(simulated, noise, commits=5):
    """Backfills clean commits, and returns the last."""
    simulated.cluster.noise = noise
    simulated.study["explain"] = False
    last = [simulated.commit() for _ in range(commits)][-1]
    simulated.command("backfill", "..HEAD")
    return last


def spent(simulated, action):
    """Returns what the action returned, and how many launches it made."""
    before = simulated.cluster.launches
    return action(), simulated.cluster.launches - before


def regressions(simulated):
    return [each for each in simulated.findings() if each.kind == "regression"]


def changes(simulated):
    return scalewatch.read("changes", home=simulated.home.path)


def creeping(simulated, noise=None, rate=0.01, merges=14):
    """Each merge is a little slower than the last."""
    begin(simulated, noise or gaussian(NOISE), 8)
    told = None
    for merge in range(1, merges + 1):
        simulated.commit(solve=(1 + rate) ** merge)
        if simulated.run().code == 1 and told is None:
            told = (1 + rate) ** merge
    found = regressions(simulated)
    return {
        "told by +10%": told is not None and told < 1.105,
        "findings": len(found),
        "error of the total": abs(found[0].ratio - (1 + rate) ** merges) if found else math.nan,
    }


def slow_drift(simulated, noise=None):
    """Each merge is 0.1% slower, at 3% noise, until that is told or has reached +10%."""
    begin(simulated, noise or gaussian(0.03), 8)
    before, merges, is_told = simulated.cluster.launches, 0, False
    while not is_told and 1.001 ** (merges + 1) < 1.1:
        merges += 1
        simulated.commit(solve=1.001**merges)
        is_told = simulated.run().code == 1
    launches = simulated.cluster.launches - before
    return {"told by +10%": is_told, "merges": merges, "launches of a merge": launches / merges}


def backfilled_changes(simulated, noise=None):
    """A commit is 15% slower, and later the machine is 20% slower for the last ten launches."""
    simulated.cluster.noise = noise or gaussian(NOISE)
    simulated.cluster.machine = lambda call: 1.2 if 20 <= call.number < 30 else 1
    for at in range(30):
        simulated.commit(solve=1 if at < 10 else 1.15)
    done = simulated.command("backfill", "..HEAD")
    _, again = spent(simulated, lambda: simulated.command("backfill", "..HEAD"))
    return {
        "confirmed and dismissed": changes(simulated).confirmation.tolist()
        == ["confirmed", "dismissed"],
        "alerts": done.code + len(simulated.findings()),
        "launches of a second backfill": again,
    }


def uncaught_step(simulated, noise=None, merges=12):
    """A merge is 5% slower, which one launch seldom shows."""
    begin(simulated, noise or gaussian(NOISE), 12)
    commits = []
    for _ in range(merges):
        commits.append(simulated.commit(solve=1.05))
        if simulated.run().code == 1:
            break
    found = regressions(simulated)
    return {
        "told, with the culprit in range": len(found) == 1 and commits[0] in found[0].culprits,
        "merges": len(commits),
    }


def moody(simulated, slow=0.3, failing=1 / 8, clean_merges=6):
    """Some launches are 30% slower and some fail. After clean merges comes a step of 30%."""
    cluster = simulated.cluster
    cluster.machine = lambda _: "broken" if cluster.random.random() < failing else 1
    begin(simulated, two_modes(1.3, slow, NOISE), 10)
    failed = launches = 0
    for _ in range(clean_merges):
        simulated.commit()
        done, count = spent(simulated, simulated.run)
        failed, launches = failed + bool(done.code), launches + count
    codes = []
    while len(codes) < 3 and 1 not in codes:
        simulated.commit(solve=1.3)
        codes.append(simulated.run().code)
    return {
        "clean merges that fail": failed / clean_merges,
        "launches of a clean merge": launches / clean_merges,
        "step told within three merges": 1 in codes,
    }


def flipping(simulated, factor=8, comparisons=3):
    """Untouched code is compared, on launches that flip between two speeds."""
    simulated.cluster.noise = two_modes(factor, 0.5, NOISE)
    old, new = simulated.commit(), simulated.commit()
    rows = [simulated.command("compare", old, new, "--json").json[0] for _ in range(comparisons)]
    return {
        "false verdicts": sum(r["outcome"] in ("regressed", "improved") for r in rows) / len(rows),
        "intervals that cover": sum(r["low"] <= 1 <= r["high"] for r in rows) / len(rows),
    }


def one_failure(simulated, noise=None):
    """The first launch of a clean merge fails."""
    begin(simulated, noise or gaussian(NOISE))
    simulated.commit()
    first = simulated.cluster.launches
    simulated.cluster.machine = lambda call: "broken" if call.number == first else 1
    done, launches = spent(simulated, simulated.run)
    return {
        "passes, as flaky": done.code == 0 and bool(done.json[0]["failure_rate"]),
        "launches": launches,
    }


def push(simulated, noise=None, steps=(1.5,), size=16):
    """One push holds these steps at random commits. It is run, and then bisected."""
    good = begin(simulated, noise or gaussian(NOISE))
    places = dict(
        zip(sorted(simulated.cluster.random.sample(range(size), len(steps))), steps, strict=True)
    )
    commits = [
        simulated.commit(solve=math.prod(step for at, step in places.items() if at <= number))
        for number in range(size)
    ]
    _, to_confirm = spent(simulated, simulated.run)
    done, to_bisect = spent(simulated, lambda: simulated.command("bisect", good, "HEAD", "--json"))
    shares = [math.log(step) / math.log(math.prod(steps)) for step in steps]
    return {
        "each culprit named": done.json["culprits"] == [commits[at] for at in places],
        "error of a share": abs(done.json.get("shares", [1])[0] - shares[0]),
        "launches": to_confirm + to_bisect,
        "in 20 launches": to_confirm + to_bisect <= 20,
    }


def first_run(simulated, noise=None):
    simulated.cluster.noise = noise or gaussian(NOISE)
    simulated.commit()
    simulated.commit()
    done, launches = spent(simulated, simulated.run)
    return {"alerts": done.code, "further launches": launches - 1, "at most 6": launches <= 7}


def breaking(simulated, fault="timeout", size=16):
    """The culprit and all later commits time out, fail, or do not build."""
    simulated.study["source"]["build"] = "make"
    culprit, faults = simulated.cluster.random.randint(1, size), []

    def broken(call):
        faults.append(call)
        return fault

    commits = [
        simulated.commit(
            solve=1 if at < culprit else broken, builds=at < culprit or fault != "unbuildable"
        )
        for at in range(size + 1)
    ]
    found = simulated.command("bisect", commits[0], "HEAD", "--json").json
    return {
        "culprit named": found["culprits"] == [commits[culprit]],
        "steps": found["steps"],
        "failed launches a step": len(faults) / found["steps"],
    }


def adaptive(simulated, noise=None, size=300, steps=4):
    """Work of 15% to 40%, up or down, lie at random commits of a long range."""
    simulated.cluster.noise, random = noise or gaussian(NOISE), simulated.cluster.random
    places = {
        at: random.uniform(1.15, 1.4) ** random.choice([-1, 1])
        for at in sorted(random.sample(range(1, size + 1), steps))
    }
    commits = simulated.commit_many(
        {"solve": math.prod(step for at, step in places.items() if at <= number)}
        for number in range(size + 1)
    )
    simulated.command("backfill", f"{commits[0]}..", "--adaptive")
    found = changes(simulated).query("confirmation == 'confirmed'").commit.tolist()
    launches = simulated.cluster.launches
    return {
        "all exact, in 100 launches": found == [commits[at] for at in places] and launches <= 100,
        "launches": launches,
        "jobs": simulated.cluster.jobs,
    }
