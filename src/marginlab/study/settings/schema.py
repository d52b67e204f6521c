"""The schema of `params.yaml`. Defaults are the papers' settings; descriptions are the reference."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator
from pydantic_core import PydanticCustomError

from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.methods.nets import names as methods

FORMAT_VERSION = 1
NETWORKS = ("lenet", "vgg19", "mlp")


def _pattern(value: Any) -> str:
    sides = re.fullmatch(r"\s*([1-9]\d{0,2})\s*[xX×]\s*([1-9]\d{0,2})\s*", str(value))
    if not sides or sides.groups() == ("1", "1"):
        raise refuse(f"expected rows x columns with at least two squares, such as 4x4, not '{value}'.")
    return f"{sides[1]}x{sides[2]}"


def _file_safe(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise refuse(f"'{name}' names files, so it may hold only up to 64 letters, digits, '-' and '_'.")
    return name


Percent = Annotated[float, Field(gt=0, le=100), NUMBER]
Repeats = Annotated[int, Field(ge=1, le=10_000), NUMBER]
Pattern = Annotated[str, BeforeValidator(_pattern)]
Column = Annotated[str, Field(coerce_numbers_to_str=True)]
FileSafe = Annotated[str, AfterValidator(_file_safe)]
class DatasetSettings(Section):
    source: str = OWN
    """A source from the table of data sets. Leave it out for your own data."""
    path: Annotated[str, Field(min_length=1)] | None = None
    """Your own data: a file or an image folder, from the study's folder."""
    test_path: Annotated[str, Field(min_length=1)] | None = None
    """Your own test data. Without it, a stratified share of `path` is held out."""
    test_share: Annotated[float, Field(gt=0, lt=1), NUMBER] | None = None
    """That share (0.25)."""
    label: Column | None = None
    """The column of labels in your table, if its name is not obvious."""
    ignore: Annotated[list[Column], BeforeValidator(as_list)] | None = None
    """Columns of your table to leave out, such as identifiers."""
    train: Count | None = None
    """Synthetic sources: training points (15,000)."""
    test: Count | None = None
    """Synthetic sources: test points (5,000)."""
    seed: Natural | None = None
    """Seed of a synthetic draw, or of the share held out (0)."""
    pattern: Pattern | None = None
    """`checkerboard`: rows x columns (4x4)."""
    noise: Share | None = None
    """`checkerboard`: share of training labels drawn at random (0)."""
    features: Count | None = None
    """`weights`: dimension D (20)."""
    weights: Count | None = None
    """`weights`: number of generating planes (50)."""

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
            else self.model_dump(exclude={"source"}, exclude_none=True)
        ):
            if key not in SOURCES[self.source].parameters:
                raise refuse(f"the source '{self.source}' has no such setting.", key)
        return self

    def parameters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"source", "path", "test_path"}, exclude_none=True)


class SplitSettings(Section):
    kind: Literal["first", "stratified"] = "stratified"
    """`first` takes the first rows, as the paper does. `stratified` keeps the class shares, and nests."""
    percent: Percent | None = None
    """Training size as a share of the training file. Without a size, all of it."""
    count: Count | None = None
    """Training size in rows."""
    seed: Natural = 0
    """Seed of the stratified draw."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.percent is not None and self.count is not None:
            raise refuse("give percent or count, not both.", "count")
        return self


class Sweep(Section):
    percent: Annotated[list[Percent], *SEVERAL] | None = None
    """Training sizes, in percent."""
    count: Annotated[list[Count], *SEVERAL] | None = None
    """Training sizes, in rows."""
    pattern: Annotated[list[Pattern], *SEVERAL] | None = None
    """Checkerboard patterns."""
    noise: Annotated[list[Share], *SEVERAL] | None = None
    """Shares of random training labels on a checkerboard."""
    features: Annotated[list[Count], *SEVERAL] | None = None
    """Dimensions of the weights data."""
    weights: Annotated[list[Count], *SEVERAL] | None = None
    """Numbers of planes in the weights data."""
    alpha: Annotated[list[Positive], *SEVERAL] | None = None
    """Values of α for a bare `+lm`, and of λ for the machines other than `gamm-tuned`."""

    @model_validator(mode="after")
    def _one_axis(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise refuse(f"a sweep varies exactly one of {', '.join(type(self).model_fields)}.")
        return self

    def axis(self) -> tuple[str, list[Any]]:
        return next(iter(self.model_dump(exclude_none=True).items()))


class MethodSettings(Section):
    method: str
    """The method. An entry that sets nothing else can be just this name."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """What the tables call it."""
    repeats: Repeats | None = None
    """Replaces the experiment's repeats."""
    head_on: Annotated[str, Field(min_length=1)] | None = None
    """Train on the features z of this net, named as in the table of this experiment or an earlier one."""
    nets: NetSettings = NetSettings()
    """Changes to the experiment's `nets`."""
    svm: SvmSettings = SvmSettings()
    """Changes to the experiment's `svm`."""
    baselines: BaselineSettings = BaselineSettings()
    """Changes to the experiment's `baselines`."""

    @model_validator(mode="after")
    def _known_method(self) -> Self:
        family = methods.family_of(self.method)
        if family is None:
            raise refuse(unknown("method", self.method, methods.EXAMPLE_NAMES))
        for other in {"nets", "svm", "baselines"} & (self.model_fields_set - {family}):
            raise refuse(f"'{self.method}' takes its settings from '{family}'.", other)
        if self.method == methods.TUNED_GAMM:
            for key in sorted(self.svm.model_fields_set - {"models"}):
                raise refuse(f"'{self.method}' chooses its own settings. To set {key}, use gamm.", "svm", key)
        if self.head_on and family == "nets":
            raise refuse("a head is a machine or a baseline, not another net.", "head_on")
        return self


def _method_entry(entry: Any) -> Any:
    return {"method": entry} if isinstance(entry, str) else entry


class ExperimentSettings(Section):
    datasets: Annotated[list[str], *SEVERAL]
    """Names from `datasets`."""
    methods: Annotated[
        list[Annotated[MethodSettings, BeforeValidator(_method_entry)]],
        Field(min_length=1),
        BeforeValidator(as_list),
    ]
    """The methods to compare."""
    title: str | None = None
    """Heading in the report."""
    repeats: Repeats = 5
    """Runs in each cell, with seeds 0, 1, …"""
    resample: bool = False
    """Give each repeat its own stratified subset or synthetic draw, so that the ± covers the data too."""
    split: SplitSettings = SplitSettings()
    """Which training rows are used. A data set without a test file is tested on the others."""
    sweep: Sweep | None = None
    """The one value that varies. It is the `setting` column of `summary.csv`."""
    regions: Pattern | None = None
    """The swept checkerboard pattern whose decision regions are drawn."""
    against: Annotated[list[str], *SEVERAL] | None = None
    """Methods, by their names in the table, that a further table compares all the others with."""
    outliers: str | None = None
    """A data set whose test inputs belong to none of the classes. The nets are scored on rejecting them."""
    threads: Count = 1
    """Cores for each job. A net's last bits can depend on it."""
    nets: NetSettings = NetSettings()
    """Settings of the nets."""
    svm: SvmSettings = SvmSettings()
    """Settings of `linear-svm`, `mm`, `amm`, `gamm` and `gamm-tuned`."""
    baselines: BaselineSettings = BaselineSettings()
    """Settings of the other methods."""

    def all_datasets(self) -> list[str]:
        return [*self.datasets, *filter(None, [self.outliers])]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sweep = self.sweep
        if sweep and (sweep.percent or sweep.count) and (self.split.percent or self.split.count):
            raise refuse("the sweep already sets the training size.", "split")
        if self.regions and self.regions not in (patterns := (sweep and sweep.pattern) or []):
            raise refuse(unknown("swept pattern", self.regions, patterns), "regions")
        return self


class StudySettings(Section):
    experiments: Annotated[dict[FileSafe, ExperimentSettings], Field(min_length=1)]
    """The experiments, by name. Each gives a table and its figures."""
    title: str | None = None
    """Title of the report."""


class Settings(Section):
    version: Count = FORMAT_VERSION
    """Version of this file's format."""
    study: str = "quick"
    """The study to run."""
    data_dir: str | None = None
    """A folder of data files to use before downloading. `MARGINLAB_DATA` overrides it."""
    device: Literal["auto", "cpu"] = "auto"
    """`auto` uses the GPUs present, and on a cluster asks for one for each job of nets."""
    datasets: dict[str, DatasetSettings] = {}
    """Data sets, by name. A source's own name works without an entry here."""
    studies: dict[FileSafe, StudySettings]
    """Studies, by name."""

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
            axis = experiment.sweep.axis()[0] if experiment.sweep else None
            if axis not in (
                None,
                "percent",
                "count",
                "alpha",
                *SOURCES[self.dataset(name).source].parameters,
            ):
                raise refuse(f"the dataset '{name}' has no {axis} to vary.", *where, "sweep")
        if experiment.outliers is not None and experiment.outliers not in known:
            raise refuse(unknown("dataset", experiment.outliers, known), *where, "outliers")

    def dataset(self, name: str) -> DatasetSettings:
        return self.datasets.get(name) or DatasetSettings(source=name)
