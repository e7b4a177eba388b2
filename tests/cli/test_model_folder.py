"""The pairing of served and trainable models. A model is a word in a file here, for speed."""

import os
import random
import shutil
import subprocess
import sys
import threading

import pytest

from tests.cli.folders import kills, live_files, served
from tfgraphrec.storage.model_folder import ModelFolder, Record, current_save


def write(path, word):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(word)


def publish(folder, word):
    with folder.writing():
        folder.publish(
            lambda saved: write(saved / "model.npz", word),
            lambda base: write(base / "1/saved_model.pb", word),
            Record(),
        )


def served_word(folder):
    return (folder.serving / str(folder.live_version) / "saved_model.pb").read_text()


def saved_word(saved):
    return (saved / "model.npz").read_text()


@pytest.fixture
def folder(tmp_path):
    """As the first release left it: a version and a model, and nothing that pairs them."""
    write(tmp_path / "shop/serving/1/saved_model.pb", "old")
    write(tmp_path / "shop/model/model.npz", "old")
    return ModelFolder(tmp_path / "shop")


@pytest.mark.parametrize("seed", range(2))
def test_no_kill_parts_the_served_model_from_the_trainable_one(cli, folder, tmp_path, seed):
    def reject(word):
        with folder.writing():
            folder.reject(lambda saved: write(saved / "model.npz", word), Record())

    steps = [lambda word: publish(folder, word)] * 3 + [reject]
    steps += [
        lambda _: cli("rollback", folder.root),
        lambda _: cli("prune", folder.root, "--keep", 2),
    ]
    with kills(folder.root, tmp_path / "kills") as copies:
        for number, step in enumerate(random.Random(seed).sample(steps, len(steps))):
            step(f"word {number}")
    assert len(copies) > 25
    for left in map(ModelFolder, copies):
        live = served_word(left)
        assert saved_word(current_save(left.model)) == live
        with left.writing():
            assert saved_word(left.model) == served_word(left) == live
            assert not list(left.root.rglob(".staged"))
        publish(left, "next")
        assert cli("rollback", left.root).status == 0
        assert saved_word(left.model) == served_word(left) == live


@pytest.mark.parametrize("failing", ["save", "export"])
def test_a_failed_write_changes_nothing_that_is_live(folder, failing):
    def fail(path):
        write(path / "half", "")
        raise OSError("No space left")

    before = live_files(folder.root)
    writers = {
        "save": lambda saved: write(saved / "model.npz", "new"),
        "export": lambda base: write(base / "1/saved_model.pb", "new"),
    }
    with pytest.raises(OSError, match="No space"), folder.writing():
        folder.publish(**writers | {failing: fail}, record=Record())
    assert live_files(folder.root) == before
    assert not list(folder.root.rglob("half"))


def test_each_rollback_goes_one_version_further_back(cli, folder):
    for word in ("second", "third"):
        publish(folder, word)
    for word in ("second", "old"):
        assert cli("rollback", folder.root).status == 0
        assert saved_word(folder.model) == served_word(folder) == word
    assert "--to can name 1, 2, 3, 4" in cli("rollback", folder.root).err
    assert cli("rollback", folder.root, "--to", 3, "--json").json["restored"] == 3
    assert (served(folder.root)[-1], served_word(folder)) == (6, "third")


def test_the_model_follows_when_the_newest_version_is_deleted_by_hand(folder):
    publish(folder, "second")
    shutil.rmtree(folder.serving / "2")
    assert saved_word(folder.live_model()) == "old"
    with folder.writing():
        assert saved_word(folder.model) == "old"


def test_what_python_saved_and_exported_into_the_folder_stays(folder):
    publish(folder, "second")
    write(folder.model / "model.npz", "mine")
    with folder.writing():
        assert saved_word(folder.live_model()) == "mine"
    write(folder.serving / "3/saved_model.pb", "mine")
    publish(folder, "fourth")
    assert [*map(saved_word, folder.kept_versions().values())] == [
        "old",
        "second",
        "mine",
        "fourth",
    ]


def test_pruning_keeps_the_newest_versions_with_their_models(cli, folder):
    for word in "abc":
        publish(folder, word)
    assert cli("prune", folder.root, "--keep", 2, "--json").json == {"deleted": [1, 2]}
    assert served(folder.root) == sorted(int(x.name) for x in folder.history.iterdir()) == [3, 4]
    assert not list(folder.serving.rglob("*.npz"))


@pytest.mark.skipif(os.name != "posix", reason="It needs POSIX modes.")
@pytest.mark.parametrize(("private", "mode"), [("model", 0o700), ("model/model.npz", 0o600)])
def test_copies_of_a_private_model_are_private(folder, private, mode):
    (folder.root / private).chmod(mode)
    publish(folder, "second")
    assert (folder.root / private).stat().st_mode & 0o777 == mode
    assert [saved.stat().st_mode & 0o077 for saved in folder.history.iterdir()] == [0, 0]


def test_a_writer_waits_for_another_until_that_is_killed(folder, repository):
    hold = (
        "import pathlib, sys; from tfgraphrec.storage.model_folder import ModelFolder\n"
        "with ModelFolder(pathlib.Path(sys.argv[1])).writing(): print(flush=True); input()"
    )
    waits, entered = threading.Event(), threading.Event()

    def enter():
        with folder.writing(waits.set):
            entered.set()

    command, pipe = [sys.executable, "-c", hold, folder.root], subprocess.PIPE
    with subprocess.Popen(command, cwd=repository, stdin=pipe, stdout=pipe) as holder:
        holder.stdout.readline()
        threading.Thread(target=enter, daemon=True).start()
        assert waits.wait(30)
        assert not entered.is_set()
        holder.kill()
    assert entered.wait(30)
