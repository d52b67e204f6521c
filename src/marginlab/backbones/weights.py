"""Where a backbone's files are, and what identifies them."""

import difflib
import importlib.util
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from marginlab._errors import InputError

CONFIG = "config.json"
# In timm's order of preference.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Backbone:
    """A network that sees images of `size` pixels a side, and gives `features` numbers for each.

    `sha256` is the checksum of its weights, and `config` a hash of its architecture and normalisation.
    """

    name: str
    sha256: str
    config: str
    size: int
    features: int
    megabytes: int


def is_folder(name: str) -> bool:
    """Whether it is meant as one. Anything else is the name of a timm model."""
    return Path(name).expanduser().is_dir() or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII)


def files_in(folder: Path) -> tuple[Path, Path]:
    """The configuration and the weights."""
    if not folder.is_dir():
        raise InputError(
            f"the backbone '{folder}' is no folder, and no name of a timm model such as resnet18.a1_in1k."
        )
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / CONFIG).is_file():
        raise InputError(
            f"the backbone's folder {folder} must hold {CONFIG} and {_WEIGHTS[0]}, as timm publishes them."
        )
    return folder / CONFIG, weights


def folder_of(name: str, notify: Callable[[str], None]) -> Path:
    """A timm model is downloaded into Hugging Face's cache, unless it is there already."""
    require_timm()
    if is_folder(name):
        return Path(name).expanduser()
    import huggingface_hub as hub

    repository, files = _repository(name), (CONFIG, _WEIGHTS[0])
    cached = [hub.try_to_load_from_cache(repository, file) for file in files]
    if not all(isinstance(path, str) for path in cached):
        notify(f"Downloading the backbone {name} from Hugging Face ({repository}) ...")
        try:
            cached = [hub.hf_hub_download(repository, file) for file in files]
        except Exception as error:  # the hub's client and its HTTP library each have their own
            reason = " ".join(str(error).split())[:100]
            raise InputError(
                f"cannot download the backbone {name} ({reason}). Check the network, or fetch {files[0]} and "
                f"{files[1]} from https://huggingface.co/{repository} elsewhere, and name their folder as "
                "the backbone."
            ) from None
    return Path(str(cached[0])).parent


def require_timm() -> None:
    if importlib.util.find_spec("timm") is None:
        raise InputError('a backbone needs timm. Install it with: pip install "marginlab[backbones]"')


def _repository(name: str) -> str:
    import timm

    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        architecture = name.lower().partition(".")[0]
        known = timm.list_pretrained(f"{architecture}.*") or timm.list_pretrained()
        nearest = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0)
        raise InputError(
            f"the backbone '{name}' is no folder, and timm has no such pretrained model. Its nearest names "
            f"are {', '.join(nearest)}."
        )
    return str(config.hf_hub_id)
