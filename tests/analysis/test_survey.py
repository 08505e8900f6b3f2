import random

from scalewatch.analysis.survey import Survey, coarse_grid


def surveyed(seed, cost, slow=0.0):
    """Returns the confirmed steps among 300 commits, and the number of launches."""
    noise, survey = random.Random(seed), Survey()

    def launch(at, count=1):
        modes = (1.3 if noise.random() < slow else 1 for _ in range(count))
        return [cost(at) * mode * noise.gauss(1, 0.02) for mode in modes]

    for at in coarse_grid(301):
        survey.add_values(at, launch(at))
    while wanted := survey.wanted():
        for group, count in wanted.items():
            survey.add(group, {at: launch(at, count) for at in group})
    return [test.span for test in survey.confirmed], sum(map(len, survey.values.values()))


def test_launches_that_flip_between_two_speeds_pass_for_a_step_in_at_most_one_search_of_100():
    assert sum(bool(surveyed(seed, lambda _: 1, slow=0.3)[0]) for seed in range(200)) <= 2


def test_a_short_slow_stretch_is_not_taken_for_such_flips():
    for seed in range(10):
        steps, launches = surveyed(seed, lambda at: 1.15 if 100 <= at < 115 else 1)
        assert steps == [(99, 100), (114, 115)]
        assert launches <= 80
