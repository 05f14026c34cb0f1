"""The mutation suite: every honest implementation passes, and every fault fails with its own cause."""

import re
from pathlib import Path

import pytest
from mutants import RUNS, trials, unlisted_faults

from wgpulab.ops import FAMILY_OF, find_op


def misjudged(length, seed, suite=trials):
    found = []
    for trial in suite(length):
        verdict, causes = trial.judged(seed)
        if trial.cause is None:
            is_right = verdict in ("exact", "close")
        else:
            is_right = verdict == "wrong" and bool(causes) and causes[0].startswith(trial.cause)
        found += [] if is_right else [f"{trial}: {verdict} {causes}"]
    return found


def test_every_family_at_one_size():
    assert misjudged(*RUNS[0]) == []


@pytest.mark.slow
@pytest.mark.parametrize(("length", "seed"), RUNS[1:])
def test_every_family_at_every_size_and_seed(length, seed):
    assert misjudged(length, seed) == []


@pytest.mark.parametrize(("length", "seed"), [RUNS[0], pytest.param(*RUNS[3], marks=pytest.mark.slow)])
def test_faults_that_are_not_on_the_list_of_known_ones(length, seed):
    assert misjudged(length, seed, unlisted_faults) == []


def test_the_docs_count_these_trials():
    every = [trial for length, _ in RUNS for trial in trials(length)]
    faults = sum(trial.cause is not None for trial in every)
    unlisted = 2 * len(list(unlisted_faults(512)))
    page = (Path(__file__).parents[3] / "docs/reference/verdicts.md").read_text(encoding="utf-8")
    assert re.findall(r"\| ([\d,]+) of \1 \|", page) == [f"{len(every) - faults:,}", f"{faults:,}", f"{unlisted:,}"]


def test_every_family_has_a_trial():
    assert {FAMILY_OF[find_op(trial.line.split()[0])] for trial in trials(512)} == set(FAMILY_OF.values())
