"""From a data set's settings to the task that prepares it, and to the tasks that split it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.datasets.local_files import Located, Locator
from marginlab.splits.subsets import rows_for_percent
from marginlab.study import paths
from marginlab.study.planning.backbone import describe_backbone
from marginlab.study.planning.identity import data_id, distinctive_parameters, hashed_name, split_task
from marginlab.study.planning.own_data import describe
from marginlab.study.planning.plan import DataTask, Fold, SplitTask
from marginlab.study.settings.schema import DatasetSettings, Settings, SplitSettings

# Raise it if the same images and weights come to give other features.
_FEATURES_VERSION = 1


class DataPlanner:
    """`pinned` holds tasks from an export, by request. Those need no files. With `own_first`, they stand in
    only for the data sets whose files this folder lacks."""

    def __init__(self, settings: Settings, pinned: dict[str, DataTask], own_first: bool) -> None:
        self._settings, self._pinned, self._own_first = settings, pinned, own_first
        self.borrowed: dict[str, None] = {}
        self.asked: dict[str, DataTask] = {}
        self._files: dict[str, list[Located]] = {}
        self._locator: Locator | None = None

    def task(self, dataset: str, swept: dict[str, Any], draw: int, *, whole: bool = False) -> DataTask:
        """With `whole`, no share of the user's own rows is held out."""
        settings = self._settings.dataset(dataset)
        name, source = settings.source, SOURCES[settings.source]
        parameters: dict[str, Any] = {**source.parameters, **settings.parameters()}
        changes = {key.removeprefix("dataset."): value for key, value in swept.items()}
        parameters |= {key: value for key, value in changes.items() if key in parameters}
        if source.synthetic:
            parameters["seed"] += draw
        if whole and name == OWN:
            parameters["test_share"] = 0
        backbone = swept.get("dataset.backbone", settings.backbone)
        request = _request(settings, parameters, backbone)
        # An export from a release that guessed encodings names none.
        guessed = (
            _request(settings, parameters | {"encoding": None}, backbone) if settings.encoding else request
        )
        pinned = self._pinned.get(request) or self._pinned.get(guessed)
        if pinned and not (self._own_first and self._is_at_hand(dataset, settings)):
            self.asked[request], self.borrowed[dataset] = pinned, None
        elif request not in self.asked:
            files = self._locate(dataset, settings)
            self.asked[request] = (
                _features_task(dataset, name, parameters, files, backbone)
                if backbone
                else _new_task(name, parameters, files)
            )
        return self.asked[request]

    def _is_at_hand(self, dataset: str, settings: DatasetSettings) -> bool:
        try:
            files = self._locate(dataset, settings)
        except InputError:
            return False
        return all(Path(file.path).exists() for file in files if file.status == "download")

    def _locate(self, dataset: str, settings: DatasetSettings) -> list[Located]:
        if dataset not in self._files:
            folder = Path(self._settings.data_dir).expanduser() if self._settings.data_dir else None
            self._locator = locator = self._locator or Locator(folder, paths.DOWNLOADS, paths.CHECKSUMS)
            own = [
                locator.own(_here_or_at_home(Path(path).expanduser()))
                for path in (settings.path, settings.test_path)
                if path
            ]
            official = (locator.locate(settings.source, file) for file in SOURCES[settings.source].files)
            self._files[dataset] = own or list(official)
        return self._files[dataset]


def _here_or_at_home(path: Path) -> Path:
    return path if path.exists() else paths.home() / path


def _request(settings: DatasetSettings, parameters: dict[str, Any], backbone: str | None) -> str:
    asked = [
        settings.source,
        settings.path,
        settings.test_path,
        distinctive_parameters(settings.source, parameters),
    ]
    return json_digest([*asked, backbone] if backbone else asked)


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
    """The backbone's name is no part of the id, so the same weights in another place give the same runs."""
    size = parameters.get("image_size")
    images = _new_task(name, parameters | {"image_size": None} if size else parameters, files)
    if not images.shape.images:
        raise InputError(f"a backbone is for images, and '{dataset}' is a table.")
    backbone = describe_backbone(network, size)
    # The files too, since the arrays that identify a user's images are smaller than what the backbone sees.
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
    """The split, None where the whole training file is used, and the expected number of training rows."""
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
    """As `plan_split`, for a cell's run of this number under cross-validation."""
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
    # Folds differ by a few rows, so the largest size means all of each.
    share, rows = (None, count) if count and count < available else (percent or 100, None)
    split = split_task(data, swept.get("split.kind", settings.kind), share, rows, seed + run, fold)
    return split, count or rows_for_percent(percent or 100, available)


def rows_in_a_fold(total: int, folds: int, in_order: bool) -> int:
    """To train on. Forward folds grow, and have half the rows on average."""
    return total // 2 if in_order else total * (folds - 1) // folds
