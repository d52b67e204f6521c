"""The model file: a zip archive of a JSON description and plain arrays. Nothing in it is a pickle."""

import io
import json
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from marginlab import __version__, methods
from marginlab._errors import InputError
from marginlab._files import replacing
from marginlab.cli.fitting.model import Model
from marginlab.readers.limits import most_unpacked_bytes
from marginlab.readers.schema import ImageLayout, Schema, SparseLayout

FORMAT, VERSION = "marginlab model", 2

_DESCRIPTION, _CLASSIFIER, _FEATURES = "model.json", "classifier.npz", "features.int32"


def check_destination(path: Path) -> None:
    """Before training, so that none is spent on a model that cannot be kept."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_model(path))):
        raise InputError(f"{path} exists and is not a marginlab model. Choose another name, or delete it.")
    try:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def save(model: Model, path: Path) -> None:
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__, "method": model.method}
    members = {_DESCRIPTION: json.dumps(description | asdict(model.schema), indent=1).encode()}
    if model.features is not None:
        members[_FEATURES] = model.features.astype("<i4").tobytes()
    with replacing(path.resolve() if path.is_symlink() else path) as temporary:
        model.classifier.save(temporary)
        members[_CLASSIFIER] = temporary.read_bytes()
        with zipfile.ZipFile(temporary, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)


def load(path: Path) -> Model:
    content = path.read_bytes()
    if not _is_model(path):
        raise InputError(f"{path} is not a model written by marginlab fit.")
    try:
        with _open_within_limit(content) as archive:
            description = json.loads(archive.read(_DESCRIPTION))
            if description["format"] != FORMAT:
                raise InputError(f"{path} is not a model written by marginlab fit.")
            if description["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {description['version']}, and this release reads up to "
                    f"{VERSION}. Upgrade marginlab."
                )
            return _model(description, archive)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, json, pydantic and NumPy each have their own
        reason = " ".join(str(error).split())[:100]
        raise InputError(f"{path} is cut short or damaged ({reason}). Copy it or fit it again.") from None


def _is_model(path: Path) -> bool:
    """Whole or not: the description comes first, and its name follows a 30-byte header."""
    with path.open("rb") as file:
        head = file.read(30 + len(_DESCRIPTION))
    return head.startswith(b"PK\x03\x04") and head[30:] == _DESCRIPTION.encode()


def _open_within_limit(content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > most_unpacked_bytes(len(content)):
        raise ValueError("it unpacks to far more than its size")
    return archive


def _model(description: dict[str, object], archive: zipfile.ZipFile) -> Model:
    schema, method = TypeAdapter(Schema).validate_python(description), str(description["method"])
    layout, features = schema.layout, None
    if isinstance(layout, SparseLayout):
        features = np.frombuffer(archive.read(_FEATURES), "<i4")
        if layout.n_features >= 2**31 or not (np.diff([-1, *features.tolist(), layout.n_features]) > 0).all():
            raise ValueError("its features are out of order or range")
        inputs = len(features)
    elif isinstance(layout, ImageLayout):
        inputs = layout.channels * layout.height * layout.width
    else:
        inputs = len(layout.feature_names())
    weights = archive.read(_CLASSIFIER)
    _open_within_limit(weights).close()
    with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
        (file := Path(scratch, _CLASSIFIER)).write_bytes(weights)
        try:
            classifier = methods.get(method).load(file)
        except InputError as error:
            raise ValueError(str(error).replace(str(file), _CLASSIFIER)) from None
    if (classifier.n_inputs, len(classifier.classes)) != (inputs, len(schema.classes)):
        raise ValueError("its classifier does not fit its columns and classes")
    return Model(method, schema, features, classifier)
