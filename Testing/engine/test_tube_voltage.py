"""A CT's tube voltage is read, kept and applied; a library of format 1, which has none, opens whole."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from pet_support import saved, write_dicom

import sapct
from sapct.attenuation import rescaled
from sapct.cli import main
from sapct.image import Grid, Image

MU_OF_1000_HU = {80: 0.1354, 90: 0.1392, 120: 0.1491}
GRID = Grid((24, 24, 6), (5.0, 5.0, 5.0))
CT = Image(np.full(GRID.shape, -1000, np.float32), GRID)
CT.array[:, 4:20, 4:20], CT.array[:, 10:14, 10:14] = 20, 1000


def call(*words):
    return main(list(map(str, words)))


def dicom_ct(ct, folder, kvp):
    return write_dicom(ct.like(ct.array + 1024), folder, "CT", RescaleIntercept=-1024, RescaleSlope=1, KVP=kvp)


def set_kvp(library, voltages):
    content = json.loads((library / "manifest.json").read_text())
    for entry, kvp in zip(content["atlases"], voltages, strict=True):
        entry["kvp"] = kvp
    (library / "manifest.json").write_text(json.dumps(content))
    return library


@pytest.mark.parametrize(
    ("header", "given", "used", "note"),
    [(80, None, 80, ""), (90, None, 90, ""), (None, None, 120, "assumed"), (None, 80, 80, ""), (120, 80, 80, "given")],
)
def test_mumap_takes_the_voltage_from_the_header_and_says_if_it_does_not(tmp_path, capsys, header, given, used, note):
    assert (
        call("mumap", dicom_ct(CT, tmp_path / "ct", header), tmp_path / "mu.nii", *["--kvp", given] * bool(given)) == 0
    )
    assert sapct.read_image(tmp_path / "mu.nii").array.max() == pytest.approx(MU_OF_1000_HU[used], abs=1e-5)
    said = capsys.readouterr().out
    assert note in said if note else not said


def test_rescaling_keeps_the_attenuation_and_all_soft_tissue():
    hu = rescaled(np.array([-1000, -100, 40, 1000]), 80, 120)
    assert hu[:3].tolist() == [-1000, -100, 40]
    assert sapct.hu_to_mu(hu)[3] == pytest.approx(MU_OF_1000_HU[80])


def test_a_library_keeps_each_voltage_from_the_header_or_from_its_build(small, tmp_path):
    cases, library = shutil.copytree(small.cases, tmp_path / "cases"), tmp_path / "library"
    dicom_ct(sapct.read_ct(cases / "phantom-1/ct.nii.gz"), cases / "phantom-1/ct", 140)
    (cases / "phantom-1/ct.nii.gz").unlink()
    assert call("library", "build", cases / "phantom-1", library, "--settings", small.settings, "--kvp", 80) == 0
    assert call("library", "add", library, cases / "phantom-2") == 0
    assert [entry.kvp for entry in sapct.Library(library).entries()] == [140, 80]

    set_kvp(library, [None, 80])
    assert call("library", "add", library, cases / "phantom-1", cases / "phantom-3", "--kvp", 100) == 0
    assert [entry.kvp for entry in sapct.Library(library).entries()] == [140, 80, 100]


def test_mixed_voltages_are_read_on_one_scale(small, tmp_path):
    plain = sapct.Library(small.library)
    mixed = sapct.Library(set_kvp(shutil.copytree(small.library, tmp_path / "mixed"), [80, None, 120]), 100)
    for entry, stored, kvp in zip(mixed.entries(), plain.entries(), (80, 100, 120), strict=True):
        expected = sapct.hu_to_mu(plain.load(stored).ct.array, kvp)
        assert sapct.hu_to_mu(mixed.load(entry).ct.array) == pytest.approx(expected, abs=1e-4)
        assert (mixed.content_hash(entry) == plain.content_hash(stored)) == (kvp == 120)


def test_bone_has_one_attenuation_however_the_voltage_is_made_known(small, tmp_path):
    known = set_kvp(shutil.copytree(small.library, tmp_path / "known"), [80] * 3)
    patient, mu, hu = sapct.Patient.read(small.patient / "mr.nii.gz"), {}, {}
    runs = {"guess": (small.library, 120), "set": (small.library, 80), "kept": (known, 120), "both": (known, 80)}
    for name, (library, kvp) in runs.items():
        out, settings = tmp_path / name, sapct.read_settings(small.settings).changed({"attenuation.kvp": kvp})
        sapct.run(patient, library, out, method="msp", settings=settings, stages=tmp_path / "stages")
        assert (f"{kvp} kVp was assumed" in (out / "report.html").read_text("utf-8")) == (library != known)
        mu[name], hu[name] = (sapct.read_image(out / f"{image}.nii.gz").array for image in ("mumap", "pseudo_ct"))
        assert call("mumap", out / "pseudo_ct.nii.gz", out / "again.nii") == 0
        assert np.array_equal(sapct.read_image(out / "again.nii").array, mu[name])
    bone = hu["guess"] > 300
    expected = sapct.hu_to_mu(hu["guess"][bone], 80).mean()
    assert mu["guess"][bone].mean() > 1.03 * expected
    assert [mu[name][bone].mean() for name in ("set", "kept", "both")] == pytest.approx([expected] * 3, rel=0.005)
    assert hu["both"][bone].mean() == pytest.approx(hu["set"][bone].mean(), rel=0.01)


def test_a_reference_of_another_voltage_is_scored_on_the_candidates_scale(tmp_path):
    reference = sapct.read_ct(dicom_ct(CT, tmp_path / "ct", 80))
    candidate = CT.like(rescaled(CT.array, 80, 120))
    bone = sapct.evaluate(reference, candidate).scores["bone"]
    assert (bone["mae_hu"], bone["reference_mu_per_cm"]) == pytest.approx((0, MU_OF_1000_HU[80]), abs=1e-3)
    pet = saved(CT.like((CT.array > -500) * np.float32(2)), tmp_path / "pet.nii")
    candidates = {"same": saved(candidate, tmp_path / "candidate.nii")}
    record = sapct.simulate_pet_bias(tmp_path / "ct", pet, tmp_path / "bias", pseudo_cts=candidates)
    assert max(row["rmab_percent"] or 0 for row in record["rows"]) < 0.01


def test_a_read_only_library_of_format_1_opens_whole(tmp_path):
    """The files are laid out as release 0.1.0 wrote them, without any of today's code."""
    body, lungs = CT.array > -500, np.zeros(GRID.shape, bool)
    lungs[:, 6:9, 6:9] = True
    images = {"mr": body * np.int16(1000), "ct": CT.array.astype(np.int16), "covered": body, "body": body}
    images |= {"lungs": lungs, "water": body * np.float32(0.7), "fat": body * np.float32(0.3), "pet": body * 2.0}
    folder = tmp_path / "atlases" / "0123456789abcdef"
    folder.mkdir(parents=True)
    for name, array in images.items():
        image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
        image.SetSpacing(GRID.spacing)
        sitk.WriteImage(image, folder / f"{name}.nii.gz")
    entry = {"id": "p01", "folder": folder.name, "images": list(images), "mr_sha256": "0" * 64}
    entry |= {"alignment_score": 0.8, "lung_volume_ml": 6.8, "lungs_cut": True}
    settings = {"preprocess": {"spacing_mm": 5.0}, "alignment": {"deformable": False, "lowest_score": 0.2}}
    settings["learning"] = {"patients": 16, "atlases": 4, "samples": 600000, "steps": 12000}
    manifest = {"format": "sapct-library", "format_version": 1, "settings": settings, "atlases": [entry]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"left_out": {"p02": "its CT does not fit"}}))
    paths = [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in paths}

    for assumed in (120, 80):
        library = sapct.Library(tmp_path, assumed)
        (read,) = library.entries()
        assert vars(read) == entry | {"kvp": None, "ct_only": False}
        assert (library.kvp, library.manifest.left_out) == (assumed, {"p02": "its CT does not fit"})
        assert (library.settings.preprocess.spacing_mm, library.settings.alignment.deformable) == (5, False)
        atlas = library.patient(read)
        for name, image in {**atlas.scan.images, "ct": atlas.ct, "covered": atlas.covered}.items():
            assert np.array_equal(image.array, images[name])
        assert len(atlas.scan.images) + 2 == len(images)
    assert {path: path.stat().st_mtime_ns for path in (tmp_path, *tmp_path.rglob("*"))} == before
    for path in paths:
        path.chmod(0o755)
