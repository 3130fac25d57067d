from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from petlesion.engine.doubt import Doubts
from petlesion.engine.schedule import Plan
from petlesion.engine.tiles import gaussian
from petlesion.engine.votes import UnevenVotes, Votes, margin

CPU = torch.device("cpu")
TILE = (8, 4, 4)
BOXES = [(slice(start, start + 8), slice(0, 4), slice(0, 4)) for start in (0, 4)]
UNEVEN = partial(UnevenVotes, folds=6, mirrors=8)


def votes_of(passes_by_tile, kind=UNEVEN, visit=1):
    votes = kind(passes_by_tile[0].shape[1], 1, (14, 4, 4), BOXES, CPU)
    for tile, passes in enumerate(passes_by_tile):
        for part in passes.split(visit):
            sums = None
            for logits in part:
                sums = votes.tally(sums, logits.clone())
            votes.add(tile, sums, len(part))
    return votes


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 5))
def test_a_tile_counts_by_its_gaussian_whatever_its_passes(first_count, second_count, visit):
    torch.manual_seed(0)
    first, second = torch.randn(first_count, 2, *TILE) + 2, torch.randn(second_count, 2, *TILE)
    second[:, 1] -= 3
    lead, weight = margin(votes_of([first, second], visit=visit).mean_logits(), 1), gaussian(TILE, CPU)
    one, two = (margin(passes.mean(0), 1) for passes in (first, second))
    shared = (one[4:] * weight[4:] + two[:4] * weight[:4]) / (weight[4:] + weight[:4])
    torch.testing.assert_close(lead[:12], torch.cat([one[:4], shared, two[4:]]), atol=0.02, rtol=0)
    assert (lead[12:] < 0).all()  # Never planned, so background.


def test_equal_counts_give_the_plain_mean_of_every_class():
    passes = list(torch.randn(2, 6, 5, *TILE, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(votes_of(passes).mean_logits(), votes_of(passes, Votes, visit=6).mean_logits())


def test_doubt_is_high_only_where_passes_disagree_about_the_mask():
    def doubt(leads):
        passes = torch.zeros(len(leads), 3, *TILE)
        passes[:, 1] = torch.tensor(leads)[:, None, None, None]
        return Doubts(voxel_ml=0.036).of(votes_of([passes]), 0)

    assert doubt([-20.0, -25.0, -18.0]) < 0.01
    assert doubt([20.0, 25.0, 18.0]) < 0.01
    assert doubt([-20.0, 12.0, -3.0]) > 1
    assert doubt([-0.5]) > 1


def test_lesions_elsewhere_excuse_a_doubtful_speck_but_not_half_a_millilitre():
    boxes = [(slice(start, start + 32), slice(0, 32), slice(0, 32)) for start in (0, 32)]

    def doubt(doubtful_voxels, lead_elsewhere, voxel_ml=0.036):
        here = torch.full((32, 32, 32), -20.0)
        here[0, 0, :doubtful_voxels] = -0.1
        votes = UnevenVotes(2, 1, (64, 32, 32), boxes, CPU, folds=6, mirrors=8)
        for tile, lead in enumerate([here, torch.full_like(here, lead_elsewhere)]):
            votes.add(tile, torch.stack([0 * lead, lead, lead, lead**2]), 1)
        return Doubts(voxel_ml).of(votes, 0)

    assert doubt(1, 20.0) < 1 < doubt(1, -20.0)
    assert doubt(1, 20.0, voxel_ml=0.216) > 1  # One coarse voxel can resample to half a millilitre.
    assert doubt(14, 20.0) > 1


def test_the_pooled_variance_is_that_of_the_blend_around_the_full_ensembles():
    """Each voxel is one trial of 48 folds that scatter by 2, as the prior expects."""
    box = (slice(0, 32),) * 3
    passes = 2 * torch.randn(2, 48, 32, 32, 32, generator=torch.Generator().manual_seed(0))
    votes = UnevenVotes(2, 1, (32, 32, 32), [box, box], CPU, folds=48, mirrors=1)
    for tile, visit in ((0, slice(0, 2)), (1, slice(0, 12)), (0, slice(2, 6))):
        leads = passes[tile, visit]
        votes.add(tile, torch.stack([0 * leads, leads, leads, leads**2]).sum(1), len(leads))
    errors = votes.by_tile / votes.tile_weights - passes.mean((0, 1))
    assert 0.95 < (votes.variances / votes.tile_weights**2).mean() / errors.var() < 1.05


@pytest.mark.parametrize("done", [12, 24, 36])
def test_the_variance_allows_for_errors_that_cancel_between_folds_and_opposite_mirrors(done):
    """The three kinds of error have about the shares that they have in the demo's passes."""
    generator, shape = torch.Generator().manual_seed(0), (16, 16, 16)
    by_fold, odd, even = (torch.randn(6, pairs, *shape, generator=generator) for pairs in (1, 4, 4))
    leads = torch.stack([1.4 * by_fold + 1.3 * sign * odd + 0.6 * even for sign in (1, -1)], 2).flatten(1, 2)
    chosen = torch.stack([leads[Plan(1, [0], 6, 8).fold_and_mirror(0, index)] for index in range(done)])
    votes = UNEVEN(2, 1, shape, [(slice(0, 16),) * 3], CPU)
    votes.add(0, torch.stack([0 * chosen, chosen, chosen, chosen**2]).sum(1), done)
    errors = chosen.mean(0) - leads.mean((0, 1))
    assert 1 < (votes.variances / votes.tile_weights**2).mean() / errors.var() < 1.3


@pytest.mark.parametrize(("spread", "is_in_doubt"), [(1.0, True), (0.01, False)])
def test_a_small_lesions_outline_is_in_doubt_though_no_voxel_is_close_to_flipping(spread, is_in_doubt):
    lead = torch.full((16, 16, 16), -3.0)
    lead[7:9, 7:9, 7:9] = 3
    leads = torch.stack([lead + 2 * spread, lead - 2 * spread] * (6 if is_in_doubt else 18))
    votes = UNEVEN(2, 1, lead.shape, [(slice(0, 16),) * 3], CPU)
    votes.add(0, torch.stack([0 * leads, leads, leads, leads**2]).sum(1), len(leads))
    assert (lead.square() > 5**2 * votes.variances / votes.tile_weights**2).all()
    assert (Doubts(voxel_ml=0.216).of(votes, 0) > 1) == is_in_doubt


def test_doubt_is_about_the_mask_that_the_mean_logits_give():
    """Every pass has a rival above the lesion, but not the same one, so in their mean the lesion draws level."""
    passes = torch.zeros(12, 3, *TILE)
    passes[::2, 0], passes[1::2, 0] = 8, -8
    passes[:, 2] = -passes[:, 0]
    votes = votes_of([passes])
    assert Doubts(voxel_ml=0.036).of(votes, 0) > 1


@given(st.integers(1, 6), st.integers(1, 6))
def test_a_tiles_estimate_is_the_margin_of_the_mean_logits(first_count, second_count):
    torch.manual_seed(0)
    votes = votes_of([3 * torch.randn(count, 5, *TILE) for count in (first_count, second_count)])
    lead, _ = votes.estimate(1)
    torch.testing.assert_close(lead, margin(votes.mean_logits(), 1)[BOXES[1]], atol=1e-4, rtol=0)


def test_a_tile_that_has_had_all_its_passes_leaves_the_tolerance_to_the_others():
    boxes = [(slice(start, start + 16), slice(0, 16), slice(0, 16)) for start in (0, 16)]
    votes, doubts = UNEVEN(2, 1, (32, 16, 16), boxes, CPU), Doubts(voxel_ml=0.036)

    def add(tile, doubtful_rows, passes):
        lead = torch.full((16, 16, 16), 20.0)
        lead[8, :doubtful_rows] = 0.1
        votes.add(tile, passes * torch.stack([0 * lead, lead, lead, lead**2]), passes)

    add(0, 16, 1), add(1, 2, 1)
    assert doubts.of(votes, 0) > 1 > doubts.of(votes, 1)
    add(0, 16, 47)
    assert doubts.of(votes, 1) == Doubts(voxel_ml=0.036).of(votes, 1) < 1
