"""The requirements file that records the environment in which a study was made."""

import platform
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from marginlab import __version__

# Pinned too, where they are installed.
_EXTRAS = ("backbones", "cluster", "dvc")


def requirements_text() -> str:
    """Names and versions only, so that the file says nothing of this computer and installs on another."""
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
    # A build's label, as in torch's 2.11.0+cpu, would need an index of its own.
    release, _, build = version.partition("+")
    return f"{name}=={release}" + f"  # the build {build}" * bool(build) + "\n"


def _versions() -> dict[str, str]:
    """Of marginlab and all that it needs, apart from what only some platforms need, such as CUDA."""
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
