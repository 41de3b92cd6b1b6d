"""Shows a page of --report in Chromium. Mark the test hosts, since Chromium looks for its makers' servers."""

import html
import json
import os
import re
import subprocess

from harness import PATIENCE

# The page allows no script, so one that frames it reads what the browser has made of it.
READER = """<iframe src="run.html" width="1000" onload="
  const page = contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const rows = id => all(`#${id} tr`).slice(1).map(row => [...row.cells].map(cell => cell.innerText));
  document.querySelector('pre').textContent = JSON.stringify({
    title: page.title, foreign: all('script, img, link, iframe, [src], [href]').length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth, FIELDS })"></iframe><pre></pre>"""


def look(folder, fields):
    """Return facts about run.html in a folder. fields adds to them, in JavaScript that may use page, all and rows."""
    (folder / "reader.html").write_text(READER.replace("FIELDS", html.escape(fields)))
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    words = ["chromium", "--headless", *quiet, "--allow-file-access-from-files"]
    words += [f"--user-data-dir={folder / 'profile'}"]
    words += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.check_output(
        [*words, "--dump-dom", (folder / "reader.html").as_uri()], text=True, timeout=PATIENCE
    )
    return json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dom, re.S)[1]))
