"""The schedule, on an injected clock."""

from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from petlesion.engine.passes import mirror_flips
from petlesion.engine.schedule import Plan, run_schedule
from test.helpers import TINY

PLAN = Plan(tiles=9, cover=(0, 4, 8), folds=6, mirrors=8)


class Machine:
    """Takes `cost(now)` seconds a pass. A tile's doubt falls with its passes."""

    def __init__(self, cost=lambda now: 1.0, doubts=(0,) * 9):
        self.now, self.cost, self.doubts = 0.0, cost, doubts
        self.log = []

    def run(self, tile, passes):
        for index in passes:
            self.now += self.cost(self.now)
            self.log.append((tile, index))

    def doubt(self, tile):
        return self.doubts[tile] / sum(done == tile for done, _ in self.log)

    def schedule(self, effort="full", deadline=float("inf"), plan=PLAN):
        return run_schedule(self, plan, effort, deadline, lambda: self.now)


@given(st.integers(1, 7), st.sampled_from([1, 2, 4, 8]), st.sampled_from([1e6, float("inf")]))
def test_with_time_to_spare_every_pass_runs_once(folds, mirrors, deadline):
    plan, machine = Plan(9, (0, 8), folds, mirrors), Machine()
    assert not machine.schedule(deadline=deadline, plan=plan).out_of_time
    done = sorted((tile, *plan.fold_and_mirror(tile, index)) for tile, index in machine.log)
    assert done == [(t, f, m) for t in range(9) for f in range(folds) for m in range(mirrors)]


@pytest.mark.parametrize("axes", [(0,), (0, 2), (0, 1, 2)])
def test_a_few_passes_are_balanced_over_folds_and_mirrors(axes):
    flips = mirror_flips(replace(TINY, mirror_axes=axes))
    plan = replace(PLAN, mirrors=len(flips))
    assert len(set(flips)) == 2 ** len(axes)
    assert len({plan.fold_and_mirror(tile, 0)[0] for tile in range(6)}) == 6
    for tile, count in product(range(9), range(2, plan.passes_per_tile + 1, 2)):
        flipped = Counter(axis for index in range(count) for axis in flips[plan.fold_and_mirror(tile, index)[1]])
        assert flipped == {axis - 3: count // 2 for axis in axes}


def test_the_body_is_covered_even_when_time_is_up():
    machine = Machine()
    assert machine.schedule(deadline=-5).out_of_time
    assert machine.log == [(0, 0), (4, 0), (8, 0)]


def test_tiles_come_before_folds_and_folds_before_mirrors():
    machine = Machine(doubts=(0, 0, 0, 900, 0, 0, 0, 0, 0))
    machine.schedule(deadline=100)
    assert {index for _, index in machine.log[:9]} == {0}
    assert sorted(machine.log[:54]) == [(tile, index) for tile in range(9) for index in range(6)]
    assert all({PLAN.fold_and_mirror(tile, index)[0] for index in range(6)} == set(range(6)) for tile in range(9))
    assert {tile for tile, _ in machine.log[54:96]} == {3}


@given(st.floats(10, 1500), st.floats(0, 1500), st.floats(1, 3))
def test_the_deadline_holds_and_is_used_when_the_machine_slows_down(deadline, change, factor):
    machine = Machine(lambda now: factor if now > change else 1.0, doubts=range(9))
    outcome = machine.schedule(deadline=deadline)
    assert machine.now <= deadline
    assert outcome.out_of_time == (len(machine.log) < PLAN.passes)
    assert not outcome.out_of_time or machine.now > deadline - 3 * factor


@given(st.floats(1, 30))
def test_a_stall_costs_only_its_own_length(start):
    """A pass takes a second, and 40 of them fit easily."""
    plan, stalls = Plan(10, (0, 9), 2, 2), [12.0]
    machine = Machine(lambda now: 1 + (stalls.pop() if now >= start and stalls else 0), doubts=range(10))
    machine.schedule(deadline=60, plan=plan)
    assert not stalls and len(machine.log) == plan.passes


@given(st.floats(5, 200), st.floats(3, 12))
def test_the_deadline_holds_under_a_severe_lasting_slowdown(change, factor):
    machine = Machine(lambda now: factor if now > change else 1.0, doubts=range(9))
    assert machine.schedule(deadline=230).out_of_time
    assert 230 - 3 * factor < machine.now <= 230


def test_fast_effort_passes_over_a_tile_that_others_have_settled():
    machine = Machine()
    machine.doubt = lambda tile: (10 - tile) * (len(machine.log) < 19)
    assert machine.schedule("fast").counts == (4, 2, 2, 2, 2, 2, 2, 2, 2)


def test_fast_effort_follows_doubt_and_not_the_clock():
    doubts = (0, 0, 10, 0, 0, 1000, 0, 0, 0)
    quick, slow = Machine(lambda now: 0.001, doubts), Machine(lambda now: 1 + now, doubts)
    outcome = quick.schedule("fast")
    assert outcome == slow.schedule("fast")
    assert quick.log == slow.log
    assert outcome.counts == (2, 2, 12, 2, 2, 48, 2, 2, 2)
    assert not outcome.out_of_time
