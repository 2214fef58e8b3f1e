"""Unpacking bundles."""

import io
import tarfile

import pytest

from tagwire_worker.folders.unpacking import unpack


def archive(*members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as tar:
        for name, attributes in members:
            member = tarfile.TarInfo(name)
            for attribute, value in attributes.items():
                setattr(member, attribute, value)
            tar.addfile(member, io.BytesIO(b"x" * member.size))
    file.seek(0)
    return file


def test_names_and_the_executable_bit_are_kept(tmp_path):
    unpack(archive(("dé jà/run me", {"size": 3, "mode": 0o4777}), ("empty", {"type": tarfile.DIRTYPE})), tmp_path)
    assert (tmp_path / "dé jà/run me").read_bytes() == b"xxx"
    assert (tmp_path / "dé jà/run me").stat().st_mode & 0o7777 == 0o755
    assert (tmp_path / "empty").is_dir()


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("../outside", {}),
        ("a/../../outside", {}),
        ("{root}/outside", {}),
        ("link", {"type": tarfile.SYMTYPE, "linkname": ".."}),
        ("link", {"type": tarfile.LNKTYPE, "linkname": "../outside"}),
        ("pipe", {"type": tarfile.FIFOTYPE}),
    ],
)
def test_nothing_leaves_the_folder(tmp_path, name, attributes):
    (tmp_path / "job").mkdir()
    with pytest.raises(ValueError, match=r"leads out|neither a regular file"):
        unpack(archive((name.format(root=tmp_path), attributes)), tmp_path / "job")
    assert list(tmp_path.rglob("*")) == [tmp_path / "job"]


@pytest.mark.parametrize("cut", [0, 10, 60])
def test_a_broken_archive_is_named(tmp_path, cut):
    with pytest.raises(ValueError, match="not a readable tar"):
        unpack(io.BytesIO(archive(("a", {"size": 1 << 20})).read()[:cut]), tmp_path)
