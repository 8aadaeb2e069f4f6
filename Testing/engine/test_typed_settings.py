import os
import subprocess
import sys

import pytest

from sapct.errors import InputError
from sapct.settings import Settings
from sapct.settings.text import assign, read_settings, to_toml

WANTED = Settings().changed(
    {"preprocess.spacing_mm": 2.5, "registration.engine": "elastix", "intensity.water_normalisation": True}
)


def read(folder, text):
    (folder / "mine.toml").write_bytes(text.encode())
    return read_settings(folder / "mine.toml")


@pytest.mark.parametrize(
    "text",
    [
        to_toml(WANTED),
        "\ufeff[Preprocess]\r\nSpacing-mm = 2,5\r\n[ registration ]\r\nengine = Elastix # slow\r\n"
        "[intensity]\r\nwater_normalisation = True\r\n",
        "preprocess.spacing_mm: 2.5 mm\nengine = “elastix”\nwater normalisation = yes",
        "preprocess = { spacing_mm = '2.5' }\nregistration.engine = 'elastix'\nintensity.water_normalisation = true",
    ],
    ids=["printed", "typed on Windows", "from a word processor", "inline"],
)
def test_settings_as_people_type_them_are_the_same_settings(tmp_path, text):
    assert read(tmp_path, text) == WANTED


def test_assignments_take_the_same_spellings():
    settings = Settings()
    for assignment in ("Preprocess.spacing-mm = 2,5", "engine=ELASTIX", "intensity.water_normalisation=on"):
        settings = assign(settings, assignment)
    assert settings == WANTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[bone]\ntreshold_hu = 150", "no setting 'bone.treshold_hu'; the nearest is 'bone.threshold_hu'"),
        ("threshold = 0.4", "body.threshold or lungs.threshold"),
        ("elastix_samples = 2,048", "ambiguous: write 2048 or 2.048"),
        ("preprocess.spacing_mm = 2 cm", "must be a number .* not '2 cm'"),
        ("preprocess.spacing_mm = nan", "must be a number"),
        ("engine = fast\n[registration]\nengine = elastix", "given twice"),
        ("[bone\n", "line 1"),
    ],
)
def test_an_unclear_setting_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"mine.toml: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_notepad_may_save_settings_in_any_encoding(tmp_path, encoding):
    text = "# für Zoë\r\n  spacing_mm = 2,5# mm\r\n    engine = “elastix”\r\nwater_normalisation = 1"
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    assert read_settings(tmp_path / "mine.toml") == WANTED


def test_settings_printed_into_a_windows_pipe_are_whole():
    command, windows = [sys.executable, "-m", "sapct", "settings"], os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run(command, capture_output=True, env=windows, check=True, encoding="utf-8").stdout
    assert printed.strip() == to_toml(Settings()).strip()
    assert not printed.isascii()
