import pytest
from pet_support import saved

from sapct.library.storage import Library
from sapct.pet.bias.commands import simulate_pet_bias
from sapct.settings import Settings
from sapct.study.comparison import compare
from sapct.study.scores import Reference
from sapct.synthesis.inputs import Estimate


@pytest.fixture
def patient(library):
    atlases = Library(library)
    return atlases.patient(atlases.entries()[0])


def test_a_study_gives_the_bias_that_pet_bias_gives_for_its_images(library, patient, tmp_path):
    study = compare(library, tmp_path, methods=["three-class"], cases=[patient.id])
    (case,) = study["cases"]
    result, pet = case["methods"]["three-class"], saved(patient.scan.pet, tmp_path / "pet.nii")
    ct, mask, candidate = (tmp_path / (case["images"] | result["images"])[role] for role in ("ct", "mask", "pseudo_ct"))
    rows = simulate_pet_bias(ct, pet, tmp_path / "alone", pseudo_cts={"a": candidate}, mask=mask)["rows"]
    for row in rows:
        bias = study["summary"][f"simulated_pet_{row['region']}.error_percent"]["three-class"]["mean"]
        assert bias == pytest.approx(row["error_percent"], abs=1)
    assert result["scores"]["simulated_pet_bone"]["rmb_percent"] < -10
    assert (tmp_path / result["images"]["pet_bias"]).is_file()
    assert "no time of flight" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_ct_itself_has_no_bias_and_the_simulation_can_be_left_out(patient):
    truth = Estimate(patient.ct.array)
    assert Reference(patient, Settings()).score(truth)[0]["simulated_pet_bone"]["rmab_percent"] == 0
    without = Settings().changed({"simulation.in_compare": False})
    assert "simulated_pet_bone" not in Reference(patient, without).score(truth)[0]
