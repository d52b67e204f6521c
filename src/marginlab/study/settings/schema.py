"""Defines the sections of `params.yaml` and validates them. `params_file` loads the file into `Settings`.

The defaults are the papers' settings. Each field's docstring becomes its row in docs/settings.md, through the
module `reference`. The sections `nets`, `svm` and `baselines` are defined with their methods.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from marginlab._user_code import is_import_path
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.methods import example_names, find
from marginlab.methods.abilities import LearnsFeatures, takes_arguments
from marginlab.methods.baselines.settings import BaselineSettings
from marginlab.methods.machines.settings import SvmSettings
from marginlab.methods.nets.settings import NetSettings
from marginlab.methods.schema import (
    NUMBER,
    SEVERAL,
    STORABLE,
    Arguments,
    Count,
    Natural,
    Section,
    Share,
    as_list,
    refuse,
    unknown,
)
from marginlab.methods.sections import METHOD_SECTIONS
from marginlab.readers.limits import IMAGE_SIDE
from marginlab.study.settings.evaluations import PLAIN, EvaluationSettings
from marginlab.study.settings.output import MetricName, ReportSettings
from marginlab.study.settings.sweeps import Pattern, Percent, checked_sweep

FORMAT_VERSION = 1


def _file_safe(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise refuse(f"'{name}' names files, so it may hold only up to 64 letters, digits, '-' and '_'.")
    return name


def _comma_separated(given: Any) -> list[str]:
    items = (part.strip() for item in as_list(given) for part in str(item).split(","))
    return [] if given is None else [item for item in items if item]


Choice = Annotated[list[str], BeforeValidator(_comma_separated)]
Repeats = Annotated[int, Field(ge=1, le=10_000), NUMBER]
Column = Annotated[str, Field(coerce_numbers_to_str=True)]
FileSafe = Annotated[str, AfterValidator(_file_safe)]


class DatasetSettings(Section):
    source: str = OWN
    """One of the built-in data sources. Leave it out for your own data."""
    title: Annotated[str, Field(min_length=1)] | None = None
    """Its name in tables, figures and text. Keys and CSV files still use its name under `datasets`."""
    path: Annotated[str, Field(min_length=1)] | None = None
    """Your own data: a file or an image folder, relative to the study's folder."""
    test_path: Annotated[str, Field(min_length=1)] | None = None
    """Your own test set. Without it, some rows of `path` are held out for testing."""
    test_share: Annotated[float, Field(gt=0, lt=1), NUMBER] | None = None
    """The fraction of the rows that is held out (0.25)."""
    # The keys from `label` to `image_size` are the fields of `readers.request.ReaderOptions`. They are
    # explained in docs/data-files.md, under "Reading options".
    label: Column | None = None
    ignore: Annotated[list[Column], BeforeValidator(as_list)] | None = None
    group: Column | None = None
    time: Column | None = None
    independent: bool | None = None
    sheet: Column | None = None
    anyway: bool | None = None
    categorical: Annotated[list[Column], BeforeValidator(as_list)] | None = None
    keep: Annotated[list[Column], BeforeValidator(as_list)] | None = None
    encoding: Annotated[str, Field(min_length=1)] | None = None
    image_size: Annotated[int, Field(ge=1, le=IMAGE_SIDE), NUMBER] | None = None
    backbone: Annotated[str, Field(min_length=1)] | None = None
    """For images, a pretrained network whose features replace the pixels: a timm model's name or a folder."""
    train: Count | None = None
    """For a synthetic source, the number of training rows (15,000)."""
    test: Count | None = None
    """For a synthetic source, the number of test rows (5,000)."""
    seed: Natural | None = None
    """The seed that generates synthetic data, or that chooses your held-out rows (0)."""
    pattern: Pattern | None = None
    """For `checkerboard`, the numbers of rows and columns of squares (4x4)."""
    noise: Share | None = None
    """The fraction of training labels that are drawn at random from all the classes (0)."""
    features: Count | None = None
    """For `weights`, the number of features D (20)."""
    weights: Count | None = None
    """For `weights`, the number of planes that generate the labels (50)."""

    @model_validator(mode="after")
    def _fits_source(self) -> Self:
        if self.source not in SOURCES:
            raise refuse(unknown("source", self.source, SOURCES), "source")
        if self.source == OWN and not self.path:
            raise refuse("give a source, or the path of your own data.")
        if self.test_path and self.test_share:
            raise refuse("give test_path or test_share, not both.", "test_share")
        for key in (
            self.parameters()
            if self.source == OWN
            else self.model_dump(exclude={"source", "title", "backbone"}, exclude_none=True)
        ):
            if key not in ("noise", *SOURCES[self.source].parameters):
                raise refuse(f"the source '{self.source}' has no such setting.", key)
        return self

    def parameters(self) -> dict[str, Any]:
        return self.model_dump(
            exclude={"source", "title", "path", "test_path", "backbone"}, exclude_none=True
        )


class SplitSettings(Section):
    kind: Literal["first", "stratified"] = "stratified"
    """`first` takes the first rows, as the paper does. `stratified` draws rows with the same class
    proportions, and each smaller subset lies inside the larger ones.
    """
    percent: Percent | None = None
    """The training size, in percent of the training rows. Without `percent` or `count`, all are used."""
    count: Count | None = None
    """The training size, in rows."""
    seed: Natural = 0
    """The seed of the stratified sample."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.percent is not None and self.count is not None:
            raise refuse("give percent or count, not both.", "count")
        return self


class MethodSettings(Section):
    method: str
    """A method's name, or any classifier as `module:name`. An entry can be just this name."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """Its name in the tables."""
    latex: Annotated[str, Field(min_length=1)] | None = None
    """LaTeX code for its name in LaTeX tables, if the name needs mathematics."""
    args: Arguments | None = None
    """Fixed arguments for a baseline, or for the class or function that `module:name` names."""
    tune: Annotated[dict[str, Annotated[list[JsonValue], *SEVERAL]], STORABLE] | None = None
    """A hyperparameter grid over such arguments, searched on the training rows. It replaces a baseline's own.
    """
    depends_on: Annotated[list[str], *SEVERAL] | None = None
    """Files or folders that the method reads through compiled code, where marginlab cannot detect it. If one
    changes, the method is trained again.
    """
    repeats: Repeats | None = None
    """Overrides the experiment's `repeats`."""
    head_on: Annotated[str, Field(min_length=1)] | None = None
    """Train on the features z of this net. Give its name in the table of this experiment or an earlier one.
    """
    nets: NetSettings = NetSettings()
    """Overrides keys of the experiment's `nets`."""
    svm: SvmSettings = SvmSettings()
    """Overrides keys of the experiment's `svm`."""
    baselines: BaselineSettings = BaselineSettings()
    """Overrides keys of the experiment's `baselines`."""

    @model_validator(mode="after")
    def _known_method(self) -> Self:
        method = find(self.method)
        if method is None:
            raise refuse(unknown("method", self.method, example_names()))
        section = method.section
        for other in METHOD_SECTIONS.keys() & (self.model_fields_set - {section}):
            raise refuse(f"'{self.method}' takes its settings from '{section}'.", other)
        for key in sorted({"args", "tune"} & self.model_fields_set) if not takes_arguments(method) else ():
            raise refuse(f"'{self.method}' takes its settings from '{section}'.", key)
        for key in sorted(getattr(self, section).model_fields_set):
            if refusal := method.refusal(key):
                raise refuse(refusal, section, key)
        for key in sorted((self.args or {}).keys() & (self.tune or {}).keys()):
            raise refuse(f"{key} is in args too. Give it one value there, or candidates here.", "tune", key)
        if self.head_on and isinstance(method, LearnsFeatures):
            raise refuse("a head is a machine or a baseline, not another net.", "head_on")
        return self


def _method_entry(entry: Any) -> Any:
    return {"method": entry} if isinstance(entry, str) else entry


def _method_entries(given: Any) -> Any:
    """Turn a mapping of methods into a list. A key is the entry's method, or its name if it gives one."""
    if not isinstance(given, dict) or isinstance(given.get("method"), str):
        return as_list(given)
    entries = []
    for key, entry in given.items():
        entry = _method_entry(entry or {})
        if isinstance(entry, dict):
            entry = {"method": key} | ({"name": str(key)} if entry.get("method", key) != key else {}) | entry
        entries.append(entry)
    return entries


def _test_name(name: str) -> str:
    if name.lower() == PLAIN:
        raise refuse(f"'{name}' is the name of the usual test. Choose another.")
    if not re.fullmatch(r"[^\s@/][^@/\n]{0,63}", name):
        raise refuse(f"'{name}' is part of a key, so it may hold up to 64 characters, and no '@' or '/'.")
    return name


class ExperimentSettings(Section):
    datasets: Annotated[list[str], *SEVERAL]
    """The data sets, as names from the top-level `datasets` or of built-in sources."""
    methods: Annotated[
        list[Annotated[MethodSettings, BeforeValidator(_method_entry)]],
        Field(min_length=1),
        BeforeValidator(_method_entries),
    ]
    """The methods to compare: a list, or a mapping from each one's name to its entry."""
    title: str | None = None
    """Its heading in the report."""
    note: str | None = None
    """A paragraph of your own, under that heading."""
    published: Annotated[str, Field(min_length=1)] | None = None
    """A table of [a paper's results](published.md) to check this experiment against."""
    control: bool = False
    """Show its results beside the published ones, but count them toward no verdict and no claim."""
    repeats: Repeats = 5
    """The number of runs in each cell, with seeds 0, 1, … With `folds`, how often the cross-validation is
    repeated.
    """
    folds: Annotated[int, Field(ge=2, le=1_000), NUMBER] | None = None
    """Evaluate by cross-validation on all the labelled rows, with this many folds. Each fold is a run."""
    resample: bool = False
    """Give each repeat its own stratified subset or synthetic sample, so that the ± includes the variation of
    the data.
    """
    split: SplitSettings = SplitSettings()
    """Which training rows are used. A data set without a test set is tested on the remaining rows."""
    sweep: dict[str, list[Any]] | None = None
    """The settings to vary, each with its values. Every combination is trained."""
    metrics: Annotated[list[MetricName], *SEVERAL] | None = None
    """The metrics to compute from the stored test scores. The first is the main one in the tables and the
    statistical tests, and hyperparameter searches optimise it.
    """
    balanced: bool = False
    """Weight the training rows so that each class counts equally, like `class_weight="balanced"`."""
    regions: Pattern | None = None
    """The swept checkerboard pattern whose decision regions are drawn."""
    against: Annotated[list[str], *SEVERAL] | None = None
    """The methods that the others are compared with, by their names in the table. The first is the baseline.

    Without this key, the baseline is the first method.
    """
    outliers: str | None = None
    """A data set whose test inputs are out of distribution. The nets are scored on how well they reject them.
    """
    tests: Annotated[
        dict[Annotated[str, BeforeValidator(str), AfterValidator(_test_name)], EvaluationSettings],
        BeforeValidator(lambda given: {} if given is None else given),
    ] = {}
    """[Further tests](tests.md) of the same trained models, by name."""
    transposed: bool | None = None
    """Whether the table has a column for each method. By default, its longer side runs down the page."""
    threads: Count = 1
    """The number of cores for each training job. It can change a net's floating-point rounding."""
    nets: NetSettings = NetSettings()
    """Settings of the nets."""
    svm: SvmSettings = SvmSettings()
    """Settings of `linear-svm`, `mm`, `amm`, `gamm`, `gamm-tuned` and `gamm-ensemble`."""
    baselines: BaselineSettings = BaselineSettings()
    """Settings of the other methods."""

    def all_datasets(self) -> list[str]:
        return [
            *self.datasets,
            *filter(None, [self.outliers, *(test.dataset for test in self.tests.values())]),
        ]

    @field_validator("sweep", mode="before")
    @classmethod
    def _known_sweep(cls, given: Any) -> Any:
        sections: dict[str, type[Section]] = {
            **METHOD_SECTIONS,
            "split": SplitSettings,
            "dataset": DatasetSettings,
        }
        return None if given is None else checked_sweep(given, sections)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sweep = self.sweep or {}
        if sweep.keys() & {"percent", "count"} and (self.split.percent or self.split.count):
            raise refuse("the sweep already sets the training size.", "split")
        if self.regions and self.regions not in (patterns := sweep.get("pattern", [])):
            raise refuse(unknown("swept pattern", self.regions, patterns), "regions")
        return self


class StudySettings(Section):
    experiments: Annotated[dict[FileSafe, ExperimentSettings], Field(min_length=1)]
    """The experiments, by name. Each gives a table and its figures."""
    title: str | None = None
    """The title of the report."""
    report: ReportSettings = ReportSettings()
    """How the report is laid out."""


def _known_logger(name: str) -> str:
    if name != "tensorboard" and not is_import_path(name):
        raise refuse(f"{unknown('logger', name, ['tensorboard'])} Name your own as module:function.")
    return name


def _as_entries(given: Any) -> Any:
    return [] if given is None else as_list(given)


class Settings(Section):
    version: Count = FORMAT_VERSION
    """The version of this file's format."""
    study: str = "quick"
    """The study to run."""
    data_dir: str | None = None
    """A folder in which to look for data files before downloading them. `MARGINLAB_DATA` overrides it."""
    device: Literal["auto", "cpu"] = "auto"
    """`auto` uses any GPUs that are present. On a cluster, it asks for one for each job that trains nets."""
    store_scores: bool = True
    """Keep each new run's test scores beside its record, so that `metrics` can be computed from them."""
    log: Annotated[list[Annotated[str, AfterValidator(_known_logger)]], BeforeValidator(_as_entries)] = []
    """Where nets' curves go [as they train](running.md#watching-the-curves): `tensorboard`, or your own
    `module:function`.
    """
    max_minutes: Count = 720
    """The longest time that a job requests from a cluster. A net that runs out of time resumes from its
    checkpoint in the next attempt.
    """
    user: Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)] = {}
    """Settings for [your own rules](own-rules.md), which see them as `config["user"]`."""
    experiments: Choice = []
    """Train only these experiments. It is meant for `--config`, with commas between the names."""
    methods: Choice = []
    """Train only these methods."""
    settings: Choice = []
    """Train only at these swept values, each written as `5` or as `percent=5`."""
    repeats: Repeats | None = None
    """Train only this many repeats of each cell, starting from the first seed."""
    datasets: dict[str, DatasetSettings] = {}
    """The data sets, by name. A built-in source can be used by its name without an entry here."""
    studies: dict[FileSafe, StudySettings]
    """The studies, by name."""

    @model_validator(mode="before")
    @classmethod
    def _readable_version(cls, given: Any) -> Any:
        version = given.get("version") if isinstance(given, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise refuse(f"this release reads format {FORMAT_VERSION}: upgrade marginlab.", "version")
        return given

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        if self.study not in self.studies:
            raise refuse(unknown("study", self.study, self.studies), "study")
        for study_name, study in self.studies.items():
            for name, experiment in study.experiments.items():
                self._check_datasets(experiment, ("studies", study_name, "experiments", name))
        return self

    def _check_datasets(self, experiment: ExperimentSettings, where: tuple[str, ...]) -> None:
        known = [*self.datasets, *(source for source in SOURCES if source != OWN)]
        for index, name in enumerate(experiment.datasets):
            if name not in known:
                raise refuse(unknown("dataset", name, known), *where, "datasets", index)
            for key in experiment.sweep or ():
                parameter = key.removeprefix("dataset.")
                own = {"backbone", "noise", *SOURCES[self.dataset(name).source].parameters}
                if parameter in DatasetSettings.model_fields.keys() - own:
                    raise refuse(f"the dataset '{name}' has no {parameter} to vary.", *where, "sweep")
        if experiment.outliers is not None and experiment.outliers not in known:
            raise refuse(unknown("dataset", experiment.outliers, known), *where, "outliers")
        for name, test in experiment.tests.items():
            if test.dataset is not None and test.dataset not in known:
                raise refuse(unknown("dataset", test.dataset, known), *where, "tests", name, "dataset")

    def whole(self) -> "Settings":
        """Return these settings without the keys that choose a part of the study."""
        return self.model_copy(update={"experiments": [], "methods": [], "settings": [], "repeats": None})

    def own_files(self) -> list[str]:
        """Return the paths of the user's own data that the study reads."""
        experiments = self.studies[self.study].experiments.values()
        datasets = (self.dataset(name) for experiment in experiments for name in experiment.all_datasets())
        given = (path for dataset in datasets for path in (dataset.path, dataset.test_path) if path)
        return list(dict.fromkeys(str(Path(path).expanduser()) for path in given))

    def dataset(self, name: str) -> DatasetSettings:
        return self.datasets.get(name) or DatasetSettings(source=name)
