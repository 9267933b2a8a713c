"""The HTML report in a real browser, driven through Chromium's debugging pipe."""

import json
import os
import select
import shutil
import subprocess

import pytest
from saved_reports import COUNTS_ONLY, WITH_TIMES, hostile, load, multiplied, save

PATIENCE_SECONDS = 120
COMPLAINTS = {
    "Runtime.exceptionThrown",
    "Runtime.consoleAPICalled",
    "Log.entryAdded",
    "Page.javascriptDialogOpening",
}
KEY_CODES = {"Tab": 9, "Enter": 13, "+": 187}


class Browser:
    """One tab. Anything on its console, and any request but for the page itself, fails the test."""

    def __init__(self, commands, answers):
        self.commands, self.answers = commands, answers
        self.pending, self.session, self.events = b"", {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def receive(self):
        while b"\0" not in self.pending:
            assert select.select([self.answers], [], [], PATIENCE_SECONDS)[0]
            more = os.read(self.answers, 1 << 20)
            assert more, "the browser ended"
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        assert message.get("method") not in COMPLAINTS, message
        if message.get("method") == "Network.requestWillBeSent":
            assert message["params"]["request"]["url"].startswith(("file:", "data:"))
        self.events.append(message.get("method"))
        return message

    def send(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters} | self.session
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def open(self, path, scheme="light"):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def value(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def click_all(self, selector):
        self.value(f"document.querySelectorAll({selector!r}).forEach(e => e.click())")

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def tab_to(self, test):
        for _ in range(100):
            self.press("Tab")
            if self.value(f"(e => {test})(document.activeElement)"):
                return
        pytest.fail(f"Tab never reaches {test}")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Debian's chromium")
    (theirs_in, commands), (answers, theirs_out) = os.pipe(), os.pipe()
    # Chromium takes its commands on descriptor 3, and answers on 4.
    words = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "chromium"]
    words += ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
    words += ["--disable-background-networking", "--remote-debugging-pipe"]
    words += [f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    with subprocess.Popen(words, stdin=theirs_in, stdout=theirs_out) as process:
        os.close(theirs_in)
        os.close(theirs_out)
        try:
            yield Browser(commands, answers)
        finally:
            process.terminate()
    os.close(commands)
    os.close(answers)


@pytest.fixture
def page_of(warpwise, tmp_path):
    def write(report):
        path = tmp_path / "report.html"
        warpwise("report", save(tmp_path / "report.json", report), "--html", path)
        return path

    return write


def open_everything(browser):
    browser.click_all("#findings .tools button[aria-pressed=false]")
    browser.click_all(".finding:not([open]) > summary")
    browser.send(
        "Runtime.evaluate", expression="new Promise(r => setTimeout(r))", awaitPromise=True
    )
    for selector in ("#kernels .figures button", "#kernels .tools button", "#timeline button"):
        browser.click_all(selector)


def test_the_page_has_every_part(browser, page_of):
    report = load(WITH_TIMES)
    browser.open(page_of(report))
    assert browser.texts("nav a")[:4] == ["Findings", "Kernels", "Roofline", "Timeline"]
    open_everything(browser)
    messages = [each["message"].replace("`", "") for each in report["findings"]]
    assert browser.texts(".finding > summary > b") == messages
    pictures = [each for each in report["findings"] if each["warp"]]
    assert len(browser.texts(".warp .lane")) == 32 * len(pictures) > 0
    assert any("sectors to write" in each for each in browser.texts(".warp figcaption"))
    assert any("passes to" in each for each in browser.texts(".warp figcaption"))
    assert any(each.startswith("iterate:") for each in browser.texts("#roofline .dot"))
    assert {"stream 1", "stream 2"} < set(browser.texts("#timeline text"))
    assert not browser.value(
        "/NaN|undefined|Infinity/.test(document.querySelector('main').innerHTML)"
    )


def test_the_keyboard_reaches_everything(browser, page_of):
    browser.open(page_of(load(WITH_TIMES)))
    browser.tab_to("e.matches('.finding[open] > summary')")
    browser.press("Enter")
    assert len(browser.texts(".finding[open]")) == 2
    browser.tab_to("e.matches('#kernels button') && e.textContent == 'spread'")
    browser.press("Enter")
    assert browser.texts("#kernel h3") == ["spread"]
    assert "131,072 (8x)" in browser.texts("#kernel .hot")
    assert "    out[32 * i] = i;" in browser.texts("#kernel .source td")
    assert "past 32, 48 warps" in browser.texts("#kernel figcaption")[0]
    browser.tab_to("e.matches('#timeline svg')")
    before = browser.texts("#timeline text")
    browser.press("+")
    assert browser.texts("#timeline text") != before


def test_it_follows_the_theme(browser, page_of):
    path, colours = page_of(load(WITH_TIMES)), []
    for scheme in ("light", "dark"):
        browser.open(path, scheme)
        for _ in range(2):
            colours.append(browser.value("getComputedStyle(document.body).backgroundColor"))
            browser.click_all("#theme")
    assert colours[0] == colours[3] != colours[1] == colours[2]


def test_old_and_empty_reports_open(browser, page_of, analyse):
    for report in (load(COUNTS_ONLY), analyse("true").report):
        browser.open(page_of(report))
        open_everything(browser)
        assert len(browser.texts(".finding")) == len(report["findings"])
        assert browser.texts("h1")


def test_hostile_names_stay_text(browser, page_of):
    browser.open(page_of(hostile(load(WITH_TIMES))))
    open_everything(browser)
    assert "</script><script>alert(1)</script>" in browser.texts("#kernel h3")[0]
    assert not browser.texts("main script, main img, main a")


def test_a_thousand_kernels_are_drawn_a_page_at_a_time(browser, page_of):
    browser.open(page_of(multiplied(load(WITH_TIMES), 250)))
    assert len(browser.texts("#kernels .figures tbody tr")) == 10
    assert browser.value("document.querySelectorAll('*').length") < 5000
    browser.tab_to("e.matches('#kernels input')")
    browser.send("Input.insertText", text="spread249")
    assert browser.texts("#kernels .figures button") == ["spread249"]
