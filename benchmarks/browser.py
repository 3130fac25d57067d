"""Driving the review page in Chromium, for its tests and its benchmark."""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

from benchmarks.measure import ROOT

CHROMIUM = shutil.which("chromium")
LAPTOP = ViewportSize(width=1440, height=800)
SLICES = ("axial", "coronal", "sagittal")


@contextmanager
def chromium() -> Iterator[Browser]:
    """Without WebGL, which the page must not need."""
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-3d-apis", "--disable-gpu"])


@contextmanager
def review_command(folder: Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """The running command, and the address that it printed. It is killed at the end."""
    command = [sys.executable, "-m", "petlesion", "review", str(folder), "--no-browser"]
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        try:
            assert process.stdout
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def until(page: Page, condition: str) -> float:
    """Wait for a JavaScript expression to hold after a frame is drawn, and give the page's time then, in ms.

    The page's security policy forbids Playwright's `wait_for_function`.
    """
    return page.evaluate(
        f"""async () => {{
            const deadline = performance.now() + 60_000;
            do {{
                await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
                if (performance.now() > deadline) throw new Error(`Still waiting: ${{document.body.innerText}}`);
            }} while (!({condition}));
            return performance.now();
        }}"""
    )


def until_drawn(page: Page) -> float:
    """Until no edit is on its way, and each pane has the picture that it should."""
    return until(page, "saved.textContent !== 'Saving…' && !document.querySelector('canvas[aria-busy=true]')")


def wait_for_pictures(page: Page, study: str, layers: str = "PET/CT") -> None:
    """Until all four panes show that study where the cursor is, the slices with these layers."""
    shown = [
        f"{pane}.dataset.study === {json.dumps(study)} && {pane}.ariaBusy === 'false'" for pane in ("mip", *SLICES)
    ]
    until(page, " && ".join(shown + [f"{pane}.dataset.layers?.startsWith('{layers}')" for pane in SLICES]))


def place_of(page: Page, voxel_zyx: Sequence[int]) -> tuple[float, float]:
    """Go to a voxel's axial slice, and give its place on the screen."""
    x, y = page.evaluate(
        """async (voxel) => {
            const [{ panes: [pane] }, { update }] = await Promise.all([import("./panes.js"), import("./store.js")]);
            update({ cursor: voxel });
            await new Promise(requestAnimationFrame);
            const { column, row } = pane.view.pointOf(0, voxel), { left, top } = pane.canvas.getBoundingClientRect();
            const { x, y } = pane.transform.transformPoint({ x: column, y: row });
            return [left + x, top + y];
        }""",
        list(map(int, voxel_zyx)),
    )
    until_drawn(page)
    return x, y
