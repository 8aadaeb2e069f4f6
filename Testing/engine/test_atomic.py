import pytest

from sapct.storage.atomic import replacing


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "ct.nii.gz"
    path.write_text("old")
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert (temporary.parent, temporary.suffixes) == (tmp_path, path.suffixes)
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "run.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_half_made_folder_is_removed(tmp_path):
    with pytest.raises(ValueError, match="midway"), replacing(tmp_path / "atlas") as temporary:
        (temporary / "inner").mkdir(parents=True)
        raise ValueError("midway")
    assert not list(tmp_path.iterdir())
