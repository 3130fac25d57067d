"""Each edit is made in Chromium, and looked for in the folder."""

import json
import shutil
import signal

import numpy as np
import pytest
from scipy import ndimage

import petlesion
from benchmarks.browser import place_of, review_command, until, until_drawn, wait_for_pictures
from test.apps.review.driving import listed, press, stroke, total
from test.apps.review.studies import LARGE, MISSED, SMALL, VOXEL_ML, distance_mm, images, numbers_in, record
from test.helpers import array


@pytest.fixture
def page(tabs, serve, study):
    page = tabs(serve(study).address)
    wait_for_pictures(page, "study")
    return page


def saved(page, study):
    """The folder's lesions, which the page's totals and list must show."""
    numbers = numbers_in(study)
    assert total(page, "Volume, ml") == f"{np.count_nonzero(numbers) * VOXEL_ML:.1f}"
    assert [int(row[0]) for row in listed(page) if row[-1] == "Strike"] == np.unique(numbers)[1:].tolist()
    return numbers


def test_strike_restore_undo_and_redo(page, study):
    first = saved(page, study)
    page.locator("#lesion-2").get_by_text("Strike").click()
    until_drawn(page)
    assert np.array_equal(saved(page, study), first * (first != 2))
    press(page, "k", "x", "j", "x")  # Each without waiting for the last to be saved.
    assert np.array_equal(saved(page, study), first * (first != 1))
    assert [edit["kind"] for edit in record(study)["edits"]] == ["exclude", "exclude", "include"]
    page.reload()
    wait_for_pictures(page, "study")
    press(page, "z", "Control+z", "z", "z")
    assert np.array_equal(saved(page, study), first) and page.is_disabled("[data-command=undo]")
    press(page, "y", "Control+Shift+z")
    assert not saved(page, study).any() and total(page, "Lesions") == "0"


def test_add_and_trim(page, study):
    first = saved(page, study)
    stroke(page, "a", LARGE)
    assert "nothing has changed" in page.inner_text("#alerts") and not record(study)["edits"]
    stroke(page, "a", MISSED)
    added = saved(page, study)
    assert (added[distance_mm(MISSED) < 7] == 3).all() and distance_mm(MISSED)[added != first].max() < 20
    until(page, "document.querySelector('tr.selected')?.id === 'lesion-3'")
    stroke(page, "t", SMALL)
    assert np.array_equal(saved(page, study), added * (added != 2))
    stroke(page, "t", (28, 19, 19), (28, 21, 19))
    trimmed = saved(page, study)
    assert not trimmed[28, 19:22, 19].any() and trimmed[LARGE] == 1
    assert record(study)["edits"][-1]["details"]["background"] == [[19, y, 28] for y in (14, 15, 16)]  # Stored as LPS.


def test_thresholds(page, study):
    suv, first = array(images()[0]), saved(page, study)

    def assert_outlined_at(level):
        labels, _ = ndimage.label(suv >= level, ndimage.generate_binary_structure(3, 2))
        numbers = saved(page, study)
        assert np.array_equal(numbers == 1, labels == labels[LARGE]) and np.array_equal(numbers == 2, first == 2)

    press(page, "4")
    assert_outlined_at(4)
    press(page, "1")
    assert_outlined_at(0.41 * suv[first == 1].max())
    press(page, "h", "5", "Enter")
    assert_outlined_at(5)
    press(page, "h", "9", "9", "Enter")
    assert page.inner_text("#alerts").startswith("Not saved. Lesion 1 peaks at SUV")
    assert_outlined_at(5)
    assert not record(study)["reviewed"]


def test_brush_and_erase(page, study):
    expected = saved(page, study)
    stroke(page, "b", (3, 20, 20), (3, 20, 26))
    expected[3][np.min([distance_mm((3, 20, x))[3] for x in range(20, 27)], axis=0) <= 6] = 3
    assert np.array_equal(saved(page, study), expected)
    press(page, "d", *"]]]]")
    stroke(page, "e", LARGE)
    expected[distance_mm(LARGE) <= 10] = 0
    assert np.array_equal(saved(page, study), expected)


def test_a_second_tab_and_another_program_are_not_overwritten(page, tabs, study):
    other = tabs(page.url)
    wait_for_pictures(other, "study")
    other.route("**/api/status*", lambda route: None)  # So that it is still out of date when it edits.
    press(page, "x")
    press(other, "j", "x")
    assert "changed in another tab" in other.inner_text("#alerts")
    assert np.unique(saved(other, study)).tolist() == [0, 2]
    petlesion.open_result(study).include([1]).exclude([2]).save(study)
    until(page, "document.querySelector('#lesion-2.struck')")
    press(page, "z")
    assert np.unique(saved(page, study)).tolist() == [0, 1, 2]


def test_a_failed_save_is_shown_and_changes_nothing(page, study):
    first, obstacle = saved(page, study), study / ".petlesion" / "staged"
    obstacle.write_text("A file where the scratch folder must go.")
    press(page, "x", "Enter")
    assert page.inner_text("#alerts").startswith("Not saved. Cannot write to")
    assert page.inner_text("#saved") == "The last edit was not saved"
    assert np.array_equal(saved(page, study), first) and not record(study)["reviewed"]
    obstacle.unlink()
    press(page, "x")
    assert page.inner_text("#alerts") == "" and 1 not in saved(page, study)


def test_a_killed_server_loses_nothing_and_the_next_writes_the_report(tabs, study):
    with review_command(study) as (server, address):
        page = tabs(address)
        wait_for_pictures(page, "study")
        press(page, "x")
        server.kill()
        server.wait()
    press(page, "z")
    assert "The server does not answer" in page.inner_text("#alerts")
    assert not (study / "report.html").exists()  # An old one would show the struck lesion.
    with review_command(study) as (server, address):
        page = tabs(address)
        wait_for_pictures(page, "study")
        assert np.unique(saved(page, study)).tolist() == [0, 2]
        press(page, "Enter")
        server.send_signal(signal.SIGINT)
        assert server.wait(120) == 0
    assert record(study)["reviewed"] and "report.html" in record(study)["files"]
    assert f"{record(study)['totals']['volume_ml']:.1f}" in (study / "report.html").read_text()


def test_a_study_whose_ct_or_pet_is_gone_says_so(tabs, serve, study, _originals):
    sources = study / "sources.json"
    sources.write_text(sources.read_text().replace(json.dumps(str(_originals))[1:-1], "/nowhere"))
    (study.with_name("study-scan") / "ct.nii.gz").unlink()
    page = tabs(serve(study).address)
    wait_for_pictures(page, "study", "PET")
    until(page, "alerts.textContent.startsWith('Only the PET is shown')")
    page.mouse.click(*place_of(page, SMALL))
    press(page, "x")
    assert 2 not in saved(page, study)
    shutil.rmtree(study.with_name("study-scan"))
    page = tabs(serve(study).address)
    until(page, "cover.textContent.includes('petlesion edit --pet')")
