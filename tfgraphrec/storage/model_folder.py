"""The folder that the command line keeps: each served version, paired with its trainable model.

    serving/N/    what a server loads; the highest N is live
    model/        the trainable model of the live version
    history/N/    the trainable model of version N, outside the folder that is given to servers
    rejected/     the last model that was not published
    waiting/      rows that the next update tries again
    quarantine/   rows that look damaged, and stay out

One rename, into `serving/`, publishes a version, and all else is on disk by then. `model/` follows
by a second rename. A version and its trainable model carry the same id, so if the two differ,
after a kill between the renames or because someone deleted the newest version, `live_model`
answers from `history/` and the next writer brings `model/` up to date.
"""

import contextlib
import dataclasses
import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from tfgraphrec.errors import DataError
from tfgraphrec.storage.locking import locked
from tfgraphrec.storage.publishing import flush, latest_version, replace_file, versions

_RECORD = "version.json"
_STAMP = "assets.extra/version_id"
_LOCK = ".lock"
_STAGE = ".staged"


@dataclasses.dataclass(frozen=True)
class Record:
    """What later commands need to know of a saved model. Older saves have none, and get these.

    Attributes:
        id: Also in the served version. It is empty if that was not published from here.
        repeats: Whether lists keep the items that a user has already.
        restores: The version that a rollback copied.
        removed: Digests of the ids that were removed since training.
    """

    id: str = ""
    repeats: bool = False
    restores: int | None = None
    removed: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def read(cls, saved: Path) -> "Record":
        path = saved / _RECORD
        try:
            return cls(**json.loads(path.read_bytes())) if path.exists() else cls()
        except (TypeError, ValueError) as error:
            raise DataError(f"{path} is damaged, or from a later tfgraphrec: {error}") from error

    def write(self, saved: Path) -> None:
        text = json.dumps(dataclasses.asdict(self), indent=2)
        replace_file(saved / _RECORD, lambda draft: draft.write_text(text, "utf-8"))


class ModelFolder:
    """Anyone may read it. Whatever changes it must run inside `writing`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.serving, self.model = root / "serving", root / "model"
        self.history, self.rejected = root / "history", root / "rejected"
        self.waiting, self.quarantine = root / "waiting", root / "quarantine"

    @property
    def live_version(self) -> int:
        """The number that a server loads, or 0."""
        return latest_version(self.serving)

    def live_model(self) -> Path:
        """Where the live version's trainable model is."""
        kept = self.kept(self.live_version)
        return kept if kept and Record.read(kept).id != Record.read(self.model).id else self.model

    def kept_versions(self) -> dict[int, Path]:
        """The trainable models of the versions that still have one, oldest first."""
        return {number: x for number in versions(self.history) if (x := self.kept(number))}

    def kept(self, number: int) -> Path | None:
        """The trainable model of a version, if both are still here."""
        served, saved = versions(self.serving).get(number), self.history / str(number)
        if served is None or not saved.is_dir():
            return None
        stamp = (served / _STAMP).read_text("utf-8") if (served / _STAMP).exists() else ""
        return saved if Record.read(saved).id == stamp else None

    @contextlib.contextmanager
    def writing(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Waits for other writers, and finishes or undoes what a killed one left."""
        with locked(self.root / _LOCK, on_wait):
            self._settle()
            try:
                yield
            finally:
                self._settle()

    def publish(
        self, save: Callable[[Path], object], export: Callable[[Path], object], record: Record
    ) -> Path:
        """Makes a model live. `save` fills a folder, and `export` writes version 1 under one."""
        self._keep_outsider()
        number = self.live_version + 1
        record = dataclasses.replace(record, id=uuid.uuid4().hex)
        # Under `serving`, which may be a file system of its own.
        export(self.serving / _STAGE)
        exported, version = self.serving / _STAGE / "1", self.serving / str(number)
        (exported / _STAMP).parent.mkdir(exist_ok=True)
        (exported / _STAMP).write_text(record.id, "utf-8")
        flush(*exported.rglob("*"), exported)
        kept = self._store(self.history / str(number), save, record)
        # A full disk must fail this run before the first rename, and not between the two.
        ready = self._staged(_copier(kept), record)
        exported.rename(version)
        self._install(ready)
        flush(self.serving)
        return version

    def restore(self, number: int) -> Path:
        """Publishes a kept version again, under the next number."""
        served, saved = versions(self.serving)[number], self.history / str(number)
        record = Record.read(saved)
        record = dataclasses.replace(record, restores=record.restores or number)
        return self.publish(
            _copier(saved), lambda base: shutil.copytree(served, base / "1"), record
        )

    def reject(self, save: Callable[[Path], object], record: Record) -> Path:
        """Keeps a model that was not published, in place of the last such one."""
        return self._store(self.rejected, save, dataclasses.replace(record, id=""))

    def prune(self, keep: int) -> list[int]:
        """Deletes all but the newest `keep` versions, and returns their numbers."""
        served = versions(self.serving)
        old, staying = list(served)[:-keep], list(served)[-keep:]
        for number in old:
            self.discard(served[number])
        for number, saved in versions(self.history).items():
            if staying and number not in staying:
                self.discard(saved)
        return old

    def discard(self, folder: Path) -> None:
        """Deletes a folder, which is never there in part."""
        if folder.exists():
            stage = (self.serving if folder.parent == self.serving else self.root) / _STAGE
            stage.mkdir(exist_ok=True)
            shutil.rmtree(folder.rename(stage / uuid.uuid4().hex))

    def protect(self, folder: Path) -> None:
        """Closes a folder of users' data to whoever may not read the trainable model."""
        folder.mkdir(parents=True, exist_ok=True)
        closed = 0
        for path in [self.model, *_saved_files(self.model)] if self.model.is_dir() else []:
            for others in (0o070, 0o007):
                closed |= 0 if path.stat().st_mode & others & 0o444 else others
        if folder.stat().st_mode & closed:
            folder.chmod(folder.stat().st_mode & ~closed)

    def _settle(self) -> None:
        if (live := self.live_model()) != self.model:
            self._install(self._staged(_copier(live), Record.read(live)))
        self.discard(self.history / str(self.live_version + 1))
        for parent in (self.root, self.serving):
            shutil.rmtree(parent / _STAGE, ignore_errors=True)

    def _keep_outsider(self) -> None:
        """Makes a version that Python or an earlier release published one to roll back to."""
        number = self.live_version
        if not number or self.kept(number) or not _saved_files(self.model):
            return
        if not (versions(self.serving)[number] / _STAMP).exists():
            record = dataclasses.replace(Record.read(self.model), id="", restores=None)
            record.write(self.model)
            self._store(self.history / str(number), _copier(self.model), record)

    def _staged(self, save: Callable[[Path], object], record: Record) -> Path:
        folder = self.root / _STAGE / uuid.uuid4().hex
        self.protect(folder)
        save(folder)
        flush(*_saved_files(folder))
        record.write(folder)
        return folder

    def _store(self, place: Path, save: Callable[[Path], object], record: Record) -> Path:
        staged = self._staged(save, record)
        self.discard(place)
        place.parent.mkdir(exist_ok=True)
        staged.rename(place)
        flush(place.parent, self.root)
        return place

    def _install(self, staged: Path) -> None:
        self.model.mkdir(exist_ok=True)
        # The record goes last: it says that the rest has arrived.
        for path in [*_saved_files(staged), staged / _RECORD]:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(self.model / path.name, path)
            path.replace(self.model / path.name)
        flush(self.model)


def current_save(saved: Path) -> Path:
    """`saved` itself or, if it is the `model/` of a model folder, the live version's model."""
    root = saved.absolute().parent
    return (
        ModelFolder(root).live_model()
        if saved.name == "model" and (root / _LOCK).exists()
        else saved
    )


def _saved_files(folder: Path) -> list[Path]:
    return list(folder.glob("*.npz"))


def _copier(saved: Path) -> Callable[[Path], object]:
    return lambda folder: [shutil.copy(path, folder) for path in _saved_files(saved)]
