"""A real JupyterLab in a real browser."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

import nbformat
import psutil

from support.processes import clean_environment, require

try:
    from playwright import sync_api as playwright
except ImportError:
    playwright = None

PATIENCE = 120  # seconds; only a failing test waits this long
_POLL_MS = 50  # by default Playwright has a frame drawn for each look
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-quic",
    "--no-first-run",
    "--disable-component-update",
    "--disable-sync",
]
CONFIG = {
    "ServerApp": {"ip": "127.0.0.1"},
    "LabApp": {
        "expose_app_in_browser": True,
        # Each of these would otherwise reach for the internet.
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "news_url": None,
        "extension_manager": "readonly",
    },
}


@dataclass
class Server:
    folder: Path
    address: str


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def chromium():
    require(playwright, "playwright (the test extra)")
    playwright.expect.set_options(timeout=PATIENCE * 1000)
    with playwright.sync_playwright() as driver:
        # The shell is Chromium without its toolbars, which take a second to draw for each new window.
        names = [os.environ.get("CHROMIUM"), "chromium-headless-shell", driver.chromium.executable_path]
        names += ["chromium", "chromium-browser"]
        found = next(filter(None, map(shutil.which, filter(None, names))), None)
        require(found, "chromium: on PATH, in $CHROMIUM, or from `playwright install chromium`")
        with driver.chromium.launch(executable_path=found, args=QUIET_BROWSER) as launched:
            yield launched


@contextmanager
def jupyterlab(scratch):
    folder, log, token = scratch / "course", scratch / "server.log", secrets.token_hex(16)
    (scratch / "config").mkdir()
    (scratch / "config" / "jupyter_lab_config.json").write_text(json.dumps(CONFIG))
    environment = clean_environment(
        JUPYTER_TOKEN=token,
        JUPYTER_CONFIG_DIR=scratch / "config",
        JUPYTER_RUNTIME_DIR=scratch / "runtime",
        JUPYTER_DATA_DIR=scratch / "data",
        IPYTHONDIR=scratch / "ipython",
    )
    command = [sys.executable, "-m", "inflight", "start", folder, "--no-browser", "--port", str(free_port())]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
        )

    def printed_address():
        printed = log.read_text(errors="replace")
        assert process.poll() is None, printed
        return re.search(r"(http://127\.0\.0\.1:\d+\S*)\?token=", printed)

    try:
        # Jupyter prints dots in place of a token that it was given.
        yield Server(folder, f"{until(printed_address, f'an address in {log}')[1]}?token={token}")
    finally:
        # Asked to stop while a page is still leaving, Jupyter's server sometimes hangs.
        for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def run_all(page, path):
    # Cells that are run before the kernel has connected are silently skipped.
    page.wait_for_function(
        """path => {
            const panel = window.jupyterapp?.shell.currentWidget;
            const kernel = panel?.sessionContext?.session?.kernel;
            return panel?.context?.path === path && panel.context.isReady && panel.sessionContext.isReady
                && kernel?.connectionStatus === "connected" && kernel.status === "idle";
        }""",
        arg=path,
        polling=_POLL_MS,
    )
    # Not awaited in the page, where nothing would time out.
    page.evaluate(
        """() => {
            window.ranAll = false;
            jupyterapp.commands.execute("notebook:run-all-cells").finally(() => window.ranAll = true);
        }"""
    )
    page.wait_for_function("window.ranAll", polling=_POLL_MS)


def show_cell(page, cell_id):
    """JupyterLab draws only the cells that are in view."""
    page.evaluate(
        """id => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.activeCellIndex = notebook.widgets.findIndex(cell => cell.model.id === id);
            notebook.scrollToItem(notebook.activeCellIndex, "center");
        }""",
        cell_id,
    )
    return page.locator(".jp-Cell.jp-mod-active .jp-OutputArea")


def notebook_of(cells):
    """`cells` has each one's source by its id."""
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    code = [nbformat.v4.new_code_cell(source.strip(), id=id) for id, source in cells.items()]
    return nbformat.v4.new_notebook(cells=code, metadata=metadata)


def open_notebook(page, server, name):
    # A workspace of its own, or the other tests' tabs would open as well.
    query = server.address.partition("?")[2]
    page.goto(urljoin(server.address, f"/lab/workspaces/{name}/tree/{name}.ipynb?{query}"))


def run_new_notebook(page, server, name, cells):
    nbformat.write(notebook_of(cells), server.folder / f"{name}.ipynb")
    if page.evaluate("'jupyterapp' in window"):  # it takes seconds to load again
        opening = "async path => { await jupyterapp.commands.execute('docmanager:open', {path}); }"
        page.evaluate(opening, f"{name}.ipynb")
    else:
        open_notebook(page, server, name)
    run_all(page, f"{name}.ipynb")
