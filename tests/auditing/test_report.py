"""The report, in a real browser."""

import csv
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import models

import feint

MARKUP = "<img src=x onerror=alert(1)>&amp;" + "long" * 20
FORMULA = '=HYPERLINK("a","b")'


@pytest.fixture(scope="module")
def folder(mail, tmp_path_factory):
    X, y, _ = mail
    X = X.rename(columns={"links": MARKUP, "caps ratio": FORMULA}).assign(campaign=[MARKUP, FORMULA] * 200)
    y = y.replace("spam", "<b>spam</b>")
    model, folder = models.forest().fit(X.iloc[:, :4], y), tmp_path_factory.mktemp("report")
    threat = feint.Threat.infer(X, ranges=True, budget=0.2)
    feint.audit(model, X, y, threat, positive="<b>spam</b>", by="campaign", weight="sender_age").save(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("FEINT_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on the PATH, or FEINT_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_stands_alone_and_fits(folder, browser, width):
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((folder / "report.html").as_uri())
    for summary in page.locator("summary:visible").all():
        summary.click()
    assert (requests, complaints) == ([page.url], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.inner_text("h1") == feint.load(folder).verdict
    assert page.locator("svg:visible").count() == 4
    assert page.locator("img, script, h1 b").count() == 0
    for section in ("breakdown", "advice", "features", "examples", "threat"):
        assert MARKUP in page.inner_text(f"#{section}")
    assert "Poisoning" in page.inner_text("#not-run")


def test_formulas_stay_text_in_the_csv(folder):
    with (folder / "examples.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert f"'{FORMULA}" in header
    assert {row[-1] for row in rows} == {MARKUP, f"'{FORMULA}"}
    assert FORMULA in feint.load(folder).examples
