"""Writes the text of a new study's `requirements.txt`, which pins the installed packages."""

import platform
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from marginlab import __version__

# The packages of these optional extras are pinned too, if they are installed.
_EXTRAS = ("backbones", "cluster", "dvc", "tensorboard")


def requirements_text() -> str:
    """Return only names and versions, so that the file reveals no local path and installs elsewhere."""
    header = (
        f"# The packages with which marginlab {__version__} made this study, on Python "
        f"{platform.python_version()}.\n"
        "# To get them again: pip install --requirement requirements.txt, then that release of marginlab.\n"
        "# Add the packages that your own code needs.\n"
    )
    versions = _versions()
    del versions["marginlab"]
    return header + "".join(map(_pin, sorted(versions.items())))


def _pin(package: tuple[str, str]) -> str:
    name, version = package
    # A local version label, as in torch's 2.11.0+cpu, could be installed only from a special index.
    release, _, build = version.partition("+")
    comment = f"  # the build {build}" if build else ""
    return f"{name}=={release}{comment}\n"


def _versions() -> dict[str, str]:
    """Return the versions of marginlab and all its dependencies, except platform-specific ones like CUDA."""
    versions = {"marginlab": __version__}
    wanted = [("marginlab", extra) for extra in ("", *_EXTRAS)]
    seen = set(wanted)
    for name, extra in wanted:
        try:
            installed = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        versions[name] = installed.version
        for needed in map(Requirement, installed.requires or ()):
            marker = needed.marker
            if marker and ("platform" in str(marker) or not marker.evaluate({"extra": extra})):
                continue
            parts = {(str(canonicalize_name(needed.name)), part) for part in ("", *needed.extras)}
            wanted += parts - seen
            seen |= parts
    return versions
