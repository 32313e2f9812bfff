"""Runs a script on a page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--virtual-time-budget=3000",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# Headless Chromium has no narrower window than this, at which the pages have their layout for a phone.
PHONE, DESKTOP = 500, 1280

_RUNNER = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
addEventListener("load", async () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const settle = () => new Promise((done) => setTimeout(done, 20));
  const seen = { overflows: document.documentElement.scrollWidth > innerWidth };
  await settle();
  try { %s } catch (error) { errors.push(String(error)); }
  document.body.textContent = JSON.stringify({ ...seen, errors });
});
</script></body>"""


def use_page(page, script, folder, width=PHONE, fragment=""):
    """Returns what the script wrote into its object `seen`. It may use `all(selector)` and `await settle()`."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on PATH, so the page was not tried in a browser.")
    path = folder / "page.html"
    # A page that has no script of its own forbids all scripts.
    page = page.replace(
        "style-src 'unsafe-inline'\"", "style-src 'unsafe-inline'; script-src 'unsafe-inline'\""
    )
    path.write_text(page.replace("</body>", _RUNNER % script), "utf-8")
    options = [f"--window-size={width},800", f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    command = [browser, *FLAGS, *options, path.as_uri() + fragment]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen.pop("errors") == []
    return seen
