"""Saves and loads model files. One is a zip archive of a JSON description and the classifier, with no pickle.

Files of an earlier format lack some fields of `_Extras` and of the layouts, and get those fields' defaults.
"""

import io
import json
import tempfile
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter

from marginlab import __version__, methods
from marginlab._archives import naming_damage, require_replaceable, require_version, starts_with
from marginlab._errors import InputError
from marginlab._files import writing
from marginlab._user_code import allow_own_code
from marginlab.backbones import Backbone
from marginlab.features.blocks import ARRAYS, check_block
from marginlab.methods.work import OtherVersion
from marginlab.models.model import Model
from marginlab.readers import words
from marginlab.readers.labels import LabelType
from marginlab.readers.limits import most_unpacked_bytes
from marginlab.readers.request import quote
from marginlab.readers.schema import ImageLayout, Schema, SparseLayout, TableLayout

FORMAT, VERSION = "marginlab model", 4

_DESCRIPTION, _FEATURES = "model.json", "features.int32"
# A column with a value of this many words or characters holds free text.
_FREE_TEXT_WORDS, _FREE_TEXT_CHARACTERS = 4, 25


@dataclass(frozen=True)
class _Extras:
    """The optional fields of `Model`, with the constraints that are checked on loading."""

    temperature: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    backbone: Backbone | None = None
    own_code: dict[str, str] = field(default_factory=dict)
    label_type: LabelType | None = None
    offsets: tuple[Annotated[float, Field(allow_inf_nan=False)], ...] = ()
    threshold: tuple[Literal[0, 1], Annotated[float, Field(gt=0, lt=1)]] | None = None


def check_destination(path: Path) -> None:
    """Check that a model can be written to `path`, so that a failure comes before the training."""
    if path.is_char_device() or path.is_fifo():
        return
    require_replaceable(path, _DESCRIPTION, "a marginlab model")
    try:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def save(model: Model, path: Path) -> None:
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "method": model.method.name,
        **asdict(_Extras(**{each.name: getattr(model, each.name) for each in fields(_Extras)})),
        **asdict(_without_free_text(model.schema)),
    }
    learnt = {
        f"block{number}/{name}.npy": _npy(array)
        for number, block in enumerate(description["layout"].get("blocks", ()))
        for name, array in block.pop("arrays").items()
    }
    members = {_DESCRIPTION: json.dumps(description, indent=1).encode(), **learnt}
    if model.features is not None:
        members[_FEATURES] = model.features.astype("<i4").tobytes()
    with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
        model.classifier.save(file := Path(scratch, _classifier_file(model.method)))
        members[file.name] = file.read_bytes()
    with writing(path) as output:
        # The archive is built in memory, since writing it needs seeks, which a pipe or a device lacks.
        with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        output.write(whole.getbuffer())


def load(path: Path, trust: Collection[str] = (), backbone: str | None = None) -> Model:
    """Load a model. Code that the file names is imported only if it is listed in `trust`.

    `backbone` is where the user says that the model's backbone is, so the model must have one.
    """
    not_a_model = InputError(f"{path} is not a model written by marginlab fit.")
    if not starts_with(path, _DESCRIPTION):
        raise not_a_model
    with naming_damage(path, "Copy it or fit it again."), _open_within_limit(path.read_bytes()) as archive:
        description = json.loads(archive.read(_DESCRIPTION))
        if description["format"] != FORMAT:
            raise not_a_model
        require_version(path, description["version"], VERSION)
        model = _read_model(path, description, archive, trust)
    if backbone and not model.backbone:
        raise InputError(f"{path} was not trained on a backbone's features. Leave out --backbone.")
    return model


def _without_free_text(schema: Schema) -> Schema:
    """Hash the categories of each column of free text, since a model is shared and its data may not be."""
    if not isinstance(layout := schema.layout, TableLayout):
        return schema
    columns = list(layout.columns)
    worded = {block.at for block in layout.blocks if block.kind == "words"}
    for at, column in enumerate(columns):
        texts = column.categories
        if at in worded or any(
            len(text.split()) >= _FREE_TEXT_WORDS or len(text) >= _FREE_TEXT_CHARACTERS for text in texts
        ):
            columns[at] = replace(column, categories=tuple(map(words.hashed, texts)))
    return replace(schema, layout=replace(layout, columns=tuple(columns)))


def _npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _classifier_file(method: methods.Method) -> str:
    return "classifier.skops" if method.section == "baselines" else "classifier.npz"


def _open_within_limit(content: bytes) -> zipfile.ZipFile:
    """Open a zip archive, unless it would unpack to far more than its size."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > most_unpacked_bytes(len(content)):
        raise ValueError("it unpacks to far more than its size")
    return archive


def _read_model(
    path: Path, description: dict[str, Any], archive: zipfile.ZipFile, trust: Collection[str]
) -> Model:
    """Build the model from the archive, and check that its parts fit each other."""
    schema, extras = (
        TypeAdapter(Schema).validate_python(description),
        TypeAdapter(_Extras).validate_python(description),
    )
    for name in extras.own_code.values():
        if name not in trust:
            raise InputError(
                f"{path} needs the code {quote(name)}, and opening it would run that. If you trust it, name "
                "it with --trust."
            )
        allow_own_code()
    layout, features = schema.layout, None
    if isinstance(layout, SparseLayout):
        features = np.frombuffer(archive.read(_FEATURES), "<i4")
        if layout.n_features >= 2**31 or not (np.diff([-1, *features.tolist(), layout.n_features]) > 0).all():
            raise ValueError("its features are out of order or range")
        inputs = len(features)
    elif isinstance(layout, ImageLayout):
        inputs = (
            extras.backbone.features if extras.backbone else layout.channels * layout.height * layout.width
        )
    else:
        inputs = len(layout.feature_names())
        for number, block in enumerate(layout.blocks):
            for name in ARRAYS[block.kind]:
                block.arrays[name] = np.load(io.BytesIO(archive.read(f"block{number}/{name}.npy")))
            check_block(block, layout.columns[block.at])
    method = methods.get(str(description["method"]))
    weights = archive.read(_classifier_file(method))
    _open_within_limit(weights).close()
    with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
        (file := Path(scratch, _classifier_file(method))).write_bytes(weights)
        try:
            classifier = method.load(file, extras.own_code or None)
        except InputError as error:
            if isinstance(error, OtherVersion) or extras.own_code:
                raise InputError(f"{path}: {str(error).replace(str(file), file.name)}") from None
            raise ValueError(str(error).replace(str(file), file.name)) from None
    if (classifier.n_inputs, len(classifier.classes)) != (inputs, len(schema.classes)) or len(
        extras.offsets
    ) not in (0, len(schema.classes)):
        raise ValueError("its classifier does not fit its columns and classes")
    return Model(method, schema, features, classifier, **vars(extras))
