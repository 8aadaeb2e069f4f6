"""The engine learns whose volumes it is given, and a CT's tube voltage."""

from types import SimpleNamespace

import pytest
import slicer
from nodes import add_volume, affine, blob, put_under

from sapct.errors import InputError
from sapct.files.identity import check_examination, marks_of
from sapct.files.images import read_image
from sapct.header import Header
from SAPPseudoCTLib.scene.outbox import Outbox
from SAPPseudoCTLib.scene.tags import markResult

DATABASE = {
    "1.1": {"0010,0020": "A", "0020,0052": "2.1"},
    "1.2": {"0010,0020": "B", "0020,0052": "2.1", "0018,0060": "80"},
    "1.3": {"0010,0020": "A", "0020,0052": "2.2"},
}


@pytest.fixture
def loaded(scene, monkeypatch):
    database = SimpleNamespace(
        fileForInstance=lambda uid: uid * (uid in DATABASE), instanceValue=lambda uid, tag: DATABASE[uid].get(tag, "")
    )
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)

    def load(uid):
        volume = add_volume(scene, blob())
        volume.SetAttribute("DICOM.instanceUIDs", uid)
        return volume

    return load


def headers(outbox, **nodes):
    return {role: read_image(outbox.file(role, node)).header for role, node in nodes.items()}


def test_two_patients_are_told_apart_unless_they_are_said_to_be_one(loaded, tmp_path):
    outbox, nodes = Outbox(tmp_path), {"mr": loaded("1.1"), "ct": loaded("1.2")}
    with pytest.raises(InputError, match="Patient IDs differ"):
        check_examination(headers(outbox, **nodes))
    outbox.samePatient = True
    found = headers(outbox, **nodes)
    assert (check_examination(found), found["mr"].patient_id, found["ct"].kvp) == ([], "A", 80)
    assert check_examination(headers(outbox, mr=nodes["mr"], body_mask=nodes["ct"])) == []
    assert headers(outbox, pseudo_ct=nodes["mr"])["pseudo_ct"].patient_id == "A"
    assert headers(outbox, ct=loaded("not in the database")) == {"ct": None}


def test_a_volume_of_another_frame_may_be_used_once_it_is_registered(loaded, tmp_path):
    nodes = {"mr": loaded("1.1"), "pet": loaded("1.3")}
    with pytest.raises(InputError, match="frames of reference differ"):
        check_examination(headers(Outbox(tmp_path), **nodes))
    put_under(nodes["pet"], affine(shift=(5, 0, 0)))
    assert check_examination(headers(Outbox(tmp_path), **nodes)) == []


def test_a_result_stays_its_patients(scene, loaded, tmp_path):
    result = add_volume(scene, blob())
    record = {"settings": {"attenuation": {"kvp": 120}}, "patient": {"marks": marks_of([Header(patient_id="A")])}}
    markResult(result, record)
    assert check_examination(headers(Outbox(tmp_path), mumap=result, pet=loaded("1.1"))) == []
    with pytest.raises(InputError, match="Patient IDs differ"):
        check_examination(headers(Outbox(tmp_path), mumap=result, pet=loaded("1.2")))
