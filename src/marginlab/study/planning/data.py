"""Turns a data set's settings into the `DataTask` that prepares it and the `SplitTask`s that split it.

The planner calls this for each cell.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.datasets.local_files import Located, Locator
from marginlab.datasets.own import LATER_OPTIONS
from marginlab.splits.subsets import rows_for_percent
from marginlab.study import paths
from marginlab.study.planning.backbone import describe_backbone
from marginlab.study.planning.identity import data_id, distinctive_parameters, hashed_name, split_task
from marginlab.study.planning.own_data import describe
from marginlab.study.planning.plan import DataTask, Fold, SplitTask
from marginlab.study.settings.schema import DatasetSettings, Settings, SplitSettings

# Increase this if a change makes the same images and weights give other features.
_FEATURES_VERSION = 1


class DataPlanner:
    """Makes each distinct `DataTask` of a study once.

    A *request* is a hash of the settings that ask for a data set. `pinned` holds an export's tasks by
    request, and those need no files. With `prefer_local`, they are used only for data sets whose files are
    missing.

    Attributes:
        requested: Every task that has been returned, by request.
        borrowed: The names of the data sets for which a pinned task was used, as an ordered set.
    """

    def __init__(self, settings: Settings, pinned: dict[str, DataTask], prefer_local: bool) -> None:
        self._settings, self._pinned, self._prefer_local = settings, pinned, prefer_local
        self.borrowed: dict[str, None] = {}
        self.requested: dict[str, DataTask] = {}
        self._files: dict[tuple[str | None, ...], list[Located]] = {}
        self._locator: Locator | None = None

    def task(self, dataset: str, swept: dict[str, Any], draw: int, *, whole: bool = False) -> DataTask:
        """Return the task for a data set at these swept values.

        `draw` is added to a synthetic source's seed. With `whole`, none of the user's rows are held out for
        testing, since cross-validation needs them all.
        """
        settings = self._settings.dataset(dataset)
        parameters = _parameters(settings, swept, whole=whole)
        if SOURCES[settings.source].synthetic:
            parameters["seed"] += draw
        noise = swept.get("noise", swept.get("dataset.noise", settings.noise))
        backbone = swept.get("dataset.backbone", settings.backbone)
        return self._task(dataset, settings, parameters, backbone, 0 if "noise" in parameters else noise or 0)

    def test_task(self, dataset: str, trained_on: str, swept: dict[str, Any], *, whole: bool) -> DataTask:
        """Return the task for a data set on which the models of `trained_on` are tested.

        Where both are the user's own, it is the training set with the other's file as its test set, so that
        this file is read as any later one is.
        """
        settings, training = self._settings.dataset(dataset), self._settings.dataset(trained_on)
        parameters = _parameters(training, swept, whole=whole or bool(training.test_path))
        backbone = swept.get("dataset.backbone", training.backbone)
        if not settings.source == training.source == OWN:
            size = {"dataset.image_size": parameters.get("image_size")} if backbone else {}
            return self._task(dataset, settings, _parameters(settings, size, whole=True), backbone, 0)
        if (path := settings.test_path or settings.path) == training.path:
            raise InputError(f"{path} holds the training rows of '{trained_on}'.")
        later = settings.model_dump(include=set(LATER_OPTIONS), exclude_none=True)
        joined = training.model_copy(update={"test_path": path})
        return self._task(dataset, joined, parameters | {"later": later}, backbone, 0)

    def _task(
        self,
        dataset: str,
        settings: DatasetSettings,
        parameters: dict[str, Any],
        backbone: str | None,
        noise: float,
    ) -> DataTask:
        request = _request(settings, parameters, backbone, noise)
        # Earlier releases guessed a file's character encoding, so their exports' requests name none.
        without_encoding = (
            _request(settings, parameters | {"encoding": None}, backbone, noise)
            if settings.encoding
            else request
        )
        pinned = self._pinned.get(request) or self._pinned.get(without_encoding)
        if pinned and not (self._prefer_local and self._has_files(settings)):
            self.requested[request], self.borrowed[dataset] = pinned, None
        elif request not in self.requested:
            name, files = settings.source, self._locate(settings)
            task = (
                _features_task(dataset, name, parameters, files, backbone)
                if backbone
                else _new_task(name, parameters, files)
            )
            noisy_id = hashed_name([name, "noisy", "features" if backbone else ""], [task.id, noise])
            self.requested[request] = replace(task, id=noisy_id, noise=noise) if noise else task
        return self.requested[request]

    def _has_files(self, settings: DatasetSettings) -> bool:
        """Return whether all the data set's files are on this computer, with nothing left to download."""
        try:
            files = self._locate(settings)
        except InputError:
            return False
        return all(Path(file.path).exists() for file in files if file.status == "download")

    def _locate(self, settings: DatasetSettings) -> list[Located]:
        if (key := (settings.source, settings.path, settings.test_path)) not in self._files:
            folder = Path(self._settings.data_dir).expanduser() if self._settings.data_dir else None
            self._locator = locator = self._locator or Locator(folder, paths.DOWNLOADS, paths.CHECKSUMS)
            own = [
                locator.own(_here_or_at_home(Path(path).expanduser()))
                for path in (settings.path, settings.test_path)
                if path
            ]
            official = (locator.locate(settings.source, file) for file in SOURCES[settings.source].files)
            self._files[key] = own or list(official)
        return self._files[key]


def _here_or_at_home(path: Path) -> Path:
    return path if path.exists() else paths.home() / path


def _parameters(settings: DatasetSettings, swept: dict[str, Any], *, whole: bool) -> dict[str, Any]:
    defaults = SOURCES[settings.source].parameters
    changes = settings.parameters() | {key.removeprefix("dataset."): value for key, value in swept.items()}
    parameters = {key: changes.get(key, value) for key, value in defaults.items()}
    return parameters | {"test_share": 0} if whole and settings.source == OWN else parameters


def _request(
    settings: DatasetSettings, parameters: dict[str, Any], backbone: str | None, noise: float
) -> str:
    requested = [
        settings.source,
        settings.path,
        settings.test_path,
        distinctive_parameters(settings.source, parameters),
    ]
    return json_digest([*requested, *filter(None, [backbone, noise])])


def _new_task(name: str, parameters: dict[str, Any], files: list[Located]) -> DataTask:
    if name == OWN:
        found = describe(files, parameters)
        return DataTask(data_id(name, {}, [found["arrays"]]), name, parameters, files, **found)
    shape = SOURCES[name].shape
    if SOURCES[name].synthetic:
        rows, features = (parameters["train"], parameters["test"]), parameters.get("features", shape.features)
        shape = replace(shape, rows=rows, features=features, megabytes=sum(rows) * (4 * features + 8) / 1e6)
    return DataTask(
        data_id(name, parameters, [file.identity for file in files]), name, parameters, files, shape
    )


def _features_task(
    dataset: str, name: str, parameters: dict[str, Any], files: list[Located], network: str
) -> DataTask:
    """Return the task that stores a backbone's features of the images.

    The id covers the backbone's weights but not its name, so moving the weights repeats no run.
    """
    size = parameters.get("image_size")
    images = _new_task(name, parameters | {"image_size": None} if size else parameters, files)
    if not images.shape.images:
        raise InputError(f"a backbone is for images, and '{dataset}' is a table.")
    backbone = describe_backbone(network, size)
    # The files are hashed too, since `images.id` covers only smaller copies of the images than the backbone
    # sees.
    content = [images.id, [file.identity for file in files], backbone.sha256, backbone.config, backbone.size]
    megabytes = 4 * sum(images.shape.rows) * backbone.features / 1e6
    return replace(
        images,
        id=hashed_name([name, "features"], [*content, _FEATURES_VERSION]),
        shape=replace(images.shape, features=backbone.features, images=False, megabytes=megabytes),
        arrays="",
        notices=[f"features of {network} at {backbone.size} pixels, weights' SHA-256 {backbone.sha256}."],
        backbone=backbone,
    )


def plan_split(
    data: DataTask, settings: SplitSettings, swept: dict[str, Any], draw: int
) -> tuple[SplitTask | None, int]:
    """Return the split and the expected number of training rows. The split is None if all rows are used."""
    percent, count = swept.get("percent", settings.percent), swept.get("count", settings.count)
    available, test_rows = data.shape.rows
    rows = count or rows_for_percent(percent or 100, available)
    if rows > available and not any(file.listed for file in data.files):
        raise InputError(f"count is {rows:,}, but the data set has {available:,} training rows.")
    if rows == available and not test_rows:
        raise InputError(f"'{data.source}' has no test file, so a split must leave some rows out.")
    if count is None and percent in (None, 100):
        return None, rows
    kind = swept.get("split.kind", settings.kind)
    seed = swept.get("split.seed", settings.seed) + draw if kind == "stratified" else 0
    return split_task(data, kind, percent, count, seed), rows


def plan_fold(
    data: DataTask, settings: SplitSettings, swept: dict[str, Any], run: int, folds: int
) -> tuple[SplitTask, int]:
    """Return the same as `plan_split`, for a cell's run number `run` under cross-validation."""
    if data.shape.rows[1]:
        raise InputError("folds: this data set has a test part of its own. Leave out the one or the other.")
    percent, count = swept.get("percent", settings.percent), swept.get("count", settings.count)
    if (total := data.shape.rows[0]) < folds:
        raise InputError(f"{total:,} rows are too few for {folds} folds.")
    available = rows_in_a_fold(total, folds, data.in_order)
    if count and count > available:
        raise InputError(f"count is {count:,}, but a fold has {available:,} training rows.")
    repeat, index = divmod(run, folds)
    seed = swept.get("split.seed", settings.seed)
    fold = Fold([data.parameters.get("seed", 0), seed, repeat], index, folds)
    # Folds differ in size by a few rows, so the largest count stands for all of each fold's training rows.
    share, rows = (None, count) if count and count < available else (percent or 100, None)
    split = split_task(data, swept.get("split.kind", settings.kind), share, rows, seed + run, fold)
    return split, count or rows_for_percent(percent or 100, available)


def rows_in_a_fold(total: int, folds: int, in_order: bool) -> int:
    """Return a fold's number of training rows. A time series' folds grow, and average half the rows."""
    return total // 2 if in_order else total * (folds - 1) // folds
