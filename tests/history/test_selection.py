from datetime import UTC, date, datetime, timedelta

import pytest

from scalewatch.history.mirror import Mirror
from scalewatch.history.selection import Selection, select
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.moments import parse_moment
from support.repository import Repository


@pytest.fixture(scope="module")
def choose(tmp_path_factory):
    """Commit N is from N March, but 3 claims to be from 2001. 7 merges the branch `side`."""
    repository = Repository(tmp_path_factory.mktemp("library"))
    numbers = {}
    for number in range(1, 7):
        day = "2001-01-01" if number == 3 else f"2024-03-0{number}"
        numbers[repository.commit(str(number), date=f"{day}T12:00:00Z")] = number
    repository.git("tag", "v1", "HEAD~4")
    repository.git("tag", "-a", "v2", "-m", "Release", "HEAD~1")
    repository.switch("side", "v1")
    numbers[repository.commit("Aside", date="2024-03-06T18:00:00Z")] = 2.1
    repository.git("tag", "v1.1")
    repository.switch("main")
    numbers[repository.merge("side")] = 7
    mirror = Mirror(Home(tmp_path_factory.mktemp("home")), repository.source())
    return lambda **fields: [numbers[sha] for sha in select(mirror, Selection(**fields))]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"range": "v1..v2"}, [3, 4, 5]),
        ({"range": "HEAD~2.."}, [6, 7]),
        ({"range": "..v1"}, [1, 2]),
        ({"range": "side..main"}, [3, 4, 5, 6, 7]),
        ({"since": "2024-03-02", "until": "2024/3/4"}, [2, 3, 4]),
        ({"until": date(2024, 3, 1)}, [1]),
        ({"since": "2024-03-05T14:00+01:00"}, [6, 7]),
        ({"every": 3}, [3, 6, 7]),
        ({"range": "..HEAD~1", "every": 3}, [3, 6]),
        ({"every": 100}, [7]),
        ({"tags": True}, [2, 2.1, 5]),
        ({"range": "v1..", "tags": True}, [2.1, 5]),
        ({"range": "v1.1..", "tags": True}, [5]),
        ({"range": "..v1.1", "tags": True}, [2, 2.1]),
        ({"since": "2024-03-06", "tags": True}, [2.1]),
    ],
)
def test_commits_are_chosen_from_the_first_parents_oldest_first(choose, fields, expected):
    assert choose(**fields) == expected


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "say which commits"),
        ({"range": "v1"}, r"is not a range.*v1~1\.\.v1"),
        ({"range": "v1...v2"}, r"three dots; write v1\.\.v2"),
        ({"range": "v1..v1"}, "is empty: both ends are the same"),
        ({"range": "v2..v1"}, r"is empty: the older commit goes first, as in v1\.\.v2"),
        ({"range": "v0..v2"}, 'has no commit "v0"'),
        ({"range": "v1..side"}, "not in the first-parent history of branch main"),
        ({"range": "v2..", "tags": True}, "no tag points at the 2 commits"),
        ({"until": "2020-01-01"}, "no commits until 2020-01-01; they date from 2024-03-01"),
        ({"since": "03/04/2024"}, "is not a date"),
        ({"since": "2024-02-30"}, "is not a date"),
        ({"every": 0}, "1 or more"),
    ],
)
def test_a_selection_of_nothing_says_why(choose, fields, complaint):
    with pytest.raises(InputError, match=complaint):
        choose(**fields)


@pytest.mark.parametrize("text", ["3 weeks ago", "3.weeks", "21 Days ago"])
def test_a_date_can_be_counted_back_from_now(text):
    assert round((datetime.now(UTC) - parse_moment(text)) / timedelta(days=1)) == 21


@pytest.mark.parametrize("content", ["1234567890" * 4, ""])
def test_broken_refs_hide_only_themselves(tmp_path, content):
    repository = Repository(tmp_path / "library")
    repository.commit("First")
    repository.git("branch", "side")
    mirror = Mirror(Home(tmp_path / "home"), repository.source())
    mirror.update()
    head = repository.commit("Second")
    (repository.path / ".git/refs/heads/side").write_text(content)
    (repository.path / ".git/refs/tags/lost").write_text("abcdef1234" * 4)
    mirror.update()
    assert select(mirror, Selection("HEAD~1..")) == [head]
    with pytest.raises(InputError, match='no commit "side"'):
        mirror.resolve("side")
