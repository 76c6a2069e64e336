import pytest

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output, replacing


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_private_file_stays_private(tmp_path):
    target = tmp_path / "out.csv"
    target.touch(mode=0o600)
    with replacing(target) as temporary:
        temporary.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_safe_under_another_name(tmp_path, link):
    source, alias = tmp_path / "in.csv", tmp_path / "alias.csv"
    source.write_text("data")
    getattr(alias, link)(source)
    with pytest.raises(InputError, match="is an input"), replacing(alias, [source]):
        pass


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "is a folder"), ("no/out.csv", "does not exist")]
)
def test_a_bad_path_is_explained(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), replacing(tmp_path / name):
        pass


def test_an_input_folder_takes_no_file_like_its_parts(tmp_path):
    (part := tmp_path / "mv_1.txt").touch()
    with pytest.raises(InputError, match="part of that log"):
        check_output(tmp_path / "mv_2.TXT", [part, tmp_path])
    assert check_output(tmp_path / "page.html", [part, tmp_path])
    assert check_output(tmp_path.parent / "beside.txt", [part, tmp_path])
