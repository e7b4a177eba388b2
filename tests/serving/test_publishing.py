"""An export or a save appears whole or not at all."""

import errno
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfgraphrec as gr
from tfgraphrec.serving.runner import Runner
from tfgraphrec.storage import publishing
from tfgraphrec.storage.publishing import latest_version, publish_version

WRITER = [sys.executable, "-m", "tests.serving.troubled_writer"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX limits and modes.")


@pytest.fixture
def earlier(popular, tmp_path):
    """The files of a good export and a good save in `tmp_path`."""
    popular.export(tmp_path / "serving")
    popular.save(tmp_path / "model")
    return files_under(tmp_path)


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def write_a_file(folder):
    (folder / "file").write_text("whole")


@pytest.mark.slow
def test_a_killed_export_and_save_leave_the_earlier_ones_intact(
    popular, earlier, tmp_path, repository, in_tensorflow
):
    serving, saved = tmp_path / "serving", tmp_path / "model"
    command = [*WRITER, tmp_path, "stall"]
    with subprocess.Popen(command, cwd=repository, stdout=subprocess.PIPE) as writer:
        try:
            assert [writer.stdout.readline().strip() for _ in range(2)] == [b"stalled"] * 2
            assert latest_version(serving) == 1
            # An export beside a running one neither waits for it nor touches its draft.
            assert popular.export(serving).name == "2"
        finally:
            writer.kill()

    assert list(serving.glob(".draft-*/saved_model.pb"))
    assert list(saved.glob(".draft-*/model.npz"))
    assert {path: path.read_bytes() for path in earlier} == earlier
    assert latest_version(serving) == 2
    expected = popular.recommend("u007", 100)
    assert gr.load(saved).recommend("u007", 100).equals(expected)
    answer = in_tensorflow(serving / "1")("serving_default", user_id=["u007"])
    assert list(answer["item_id"][0]) == list(expected["item"])

    two_days_ago = time.time() - 2 * 24 * 3600
    for path in tmp_path.glob("*/*"):
        os.utime(path, (two_days_ago, two_days_ago))
    publish_version(serving, write_a_file)
    popular.save(saved)
    assert names_in(serving) == ["1", "2", "3"]
    assert names_in(saved) == ["model.npz"]


@posix_only
@pytest.mark.slow
def test_a_full_disk_raises_and_changes_nothing(earlier, tmp_path, repository):
    run = subprocess.run([*WRITER, tmp_path, "full-disk"], cwd=repository, capture_output=True)
    assert run.stdout == b"serving raised OSError\nmodel raised OSError\n", run.stderr
    assert files_under(tmp_path) == earlier
    assert names_in(tmp_path / "serving") == ["1"]


def test_exports_that_want_the_same_number_each_get_their_own(tmp_path, monkeypatch):
    together, asked = threading.Barrier(8), threading.local()

    def all_see_the_same(base):
        latest = latest_version(base)
        if not vars(asked):
            asked.before = True
            together.wait(60)
        return latest

    def publish(writer):
        return publish_version(tmp_path, lambda draft: (draft / "by").write_text(writer))

    monkeypatch.setattr(publishing, "latest_version", all_see_the_same)
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(publish, "abcdefgh"))
    assert names_in(tmp_path) == list("12345678")
    assert [(version / "by").read_text() for version in versions] == list("abcdefgh")


def test_the_next_version_follows_the_highest_number(tmp_path):
    others = ["2", "010", "99-old", "９９", ".draft-of-my-own"]
    for name in others:
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (0, 0))
    assert publish_version(tmp_path, write_a_file).name == "11"
    assert names_in(tmp_path) == sorted([*others, "11"])


def test_an_export_that_disagrees_with_the_model_is_not_published(
    popular, tmp_path, monkeypatch, caplog
):
    score = Runner.score
    caplog.set_level("INFO", "tensorflow")
    monkeypatch.setattr(Runner, "score", lambda *arguments: score(*arguments) + 0.01)
    with pytest.raises(RuntimeError, match="not published"):
        popular.export(tmp_path)
    assert names_in(tmp_path) == []
    assert ".draft" not in caplog.text


def refuse_to_sync(monkeypatch, is_refused, code):
    def fsync(descriptor):
        if is_refused(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)


@posix_only
@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.EBADF, errno.EACCES])
def test_a_file_system_need_not_sync_folders(popular, tmp_path, monkeypatch, code):
    refuse_to_sync(monkeypatch, stat.S_ISDIR, code)
    popular.save(tmp_path / "model")
    assert len(gr.load(tmp_path / "model").data) == len(popular.data)
    assert names_in(publish_version(tmp_path / "serving", write_a_file)) == ["file"]


@posix_only
def test_a_file_that_did_not_reach_the_disk_is_not_published(tmp_path, monkeypatch):
    refuse_to_sync(monkeypatch, stat.S_ISREG, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        publish_version(tmp_path, write_a_file)
    assert names_in(tmp_path) == []


@posix_only
def test_a_version_is_as_open_as_any_new_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    version = publish_version(tmp_path, write_a_file)
    assert version.stat().st_mode == (tmp_path / "plain").stat().st_mode


@posix_only
def test_saving_again_keeps_a_private_file_private(popular, tmp_path):
    popular.save(tmp_path)
    (tmp_path / "model.npz").chmod(0o600)
    popular.save(tmp_path)
    assert stat.S_IMODE((tmp_path / "model.npz").stat().st_mode) == 0o600
