"""A run's report in a real browser."""

import base64
import os
import re
import shutil

import numpy as np
import pytest
from pet_support import needs
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

import sapct
from sapct.report import viewer

pytestmark = [needs("chromedriver"), needs("chromium")]
OFFLINE = "--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run"
BRIGHTNESS = """
const canvas = arguments[0], pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return pixels.reduce((sum, value) => sum + value, 0);
"""


@pytest.fixture(scope="module")
def result(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    sapct.run(sapct.Patient(phantom.mr, earlier_ct=phantom.ct), None, folder, label="</script><b>Ann")
    return folder


@pytest.fixture(scope="module")
def page(result):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*OFFLINE.split(), "--window-size=1366,768", *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((result / "report.html").as_uri())
        WebDriverWait(browser, 60).until(lambda _: browser.find_element("id", "readout").text)
        yield browser


def test_the_first_screen_has_who_the_verdict_and_the_outlined_bone(page):
    who, verdict, picture = (page.find_element("css selector", name) for name in (".who", ".verdict", ".first img"))
    assert "</script><b>Ann" in who.text and "Verdict" in verdict.text
    assert picture.rect["y"] + picture.rect["height"] / 2 < page.execute_script("return innerHeight")
    assert not page.get_log("browser")


def test_a_click_and_the_sliders_move_through_the_slices_and_show_the_voxels_own_values(page, result):
    ct, axial = sapct.read_ct(result / "pseudo_ct.nii.gz"), page.find_element("css selector", "#viewer figure")
    canvas, seen = axial.find_element("tag name", "canvas"), []
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    for across, down in ((0, 0), (20, 15), (-35, 15)):
        webdriver.ActionChains(page).move_to_element_with_offset(canvas, across, down).click().perform()
        axial.find_element("tag name", "input").send_keys(Keys.RIGHT)
        *place, hu = map(int, re.findall(r"-?\d+", page.find_element("id", "readout").text)[:4])
        assert hu == pytest.approx(ct.array[tuple(np.rint(ct.grid.index(place)).astype(int))], abs=25)
        seen.append(place)
    # To the right is the patient's left, and downwards their back.
    assert np.sign(np.diff(seen, axis=0)).tolist() == [[1, 1, 1], [-1, 0, 1]]


def test_the_fade_goes_from_the_mr_over_the_pseudo_ct_to_the_mumap(page):
    canvas, fade, seen = page.find_element("tag name", "canvas"), page.find_element("id", "fade"), []
    for keys in (Keys.HOME, Keys.RIGHT * 10, Keys.RIGHT * 10, Keys.END):
        fade.send_keys(keys)
        seen.append(page.execute_script(BRIGHTNESS, canvas))
    assert len(set(seen)) == 4
    assert seen[1] - seen[0] == pytest.approx(seen[2] - seen[1], rel=0.1)


def test_it_prints_on_two_pages(page):
    for width, height in ((8.27, 11.69), (8.5, 11)):
        pdf = page.execute_cdp_cmd("Page.printToPDF", {"paperWidth": width, "paperHeight": height})["data"]
        assert len(re.findall(rb"/Type /Page\b", base64.b64decode(pdf))) == 2


def test_a_volume_too_large_for_the_page_keeps_every_slice(phantom, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_BYTES", 30_000)
    images = {"mr": phantom.mr, "body": phantom.mr.like(phantom.mr.array > -1), "lungs": phantom.lungs}
    data = viewer.viewer_data(images | {"bone": phantom.lesion}, (0, 1000), (0, 0, 0), 120)
    assert data["size"][2] == phantom.mr.grid.size[2] and data["size"][0] < phantom.mr.grid.size[0]
    assert sum(map(len, data["volumes"])) <= 40_010
