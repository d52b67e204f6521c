"""`marginlab fit --backbone` on the first 500 images of CIFAR-10, and whether `lm` helps on such features.

Usage: python benchmarks/pretrained.py ARCHIVE FOLDER

ARCHIVE is CIFAR-10's binary version, or a sample of it. The images, the model and the study go into FOLDER.
"""

import resource
import subprocess
import sys
from pathlib import Path

from marginlab.datasets._images import cifar10
from marginlab.readers.images.arrays import as_picture

BACKBONE, TRAINING_IMAGES, TEST_IMAGES = "resnet18.a1_in1k", 500, 1_000
STUDY = f"""\
study: features
datasets:
  photos: {{path: train, test_path: test, backbone: {BACKBONE}}}
studies:
  features:
    experiments:
      nets:
        datasets: [photos]
        methods: [ce, ce+lm-0.001, ce+lm-0.0001, mh, mh+lm-0.001, mh+lm-0.0001, gamm-ensemble]
        against: [ce, mh]
        repeats: 10
        nets: {{network: mlp, stack: 10}}
"""


def write_images(archive: Path, folder: Path) -> None:
    dataset = cifar10(archive)
    assert dataset.test
    for name, part, count in (("train", dataset.train, TRAINING_IMAGES), ("test", dataset.test, TEST_IMAGES)):
        for number, (pixels, label) in enumerate(zip(part.X[:count], part.y[:count], strict=True)):
            (folder / name / str(label)).mkdir(parents=True, exist_ok=True)
            as_picture(pixels).save(folder / name / str(label) / f"{number}.png")


def run(folder: Path, command: str) -> None:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    subprocess.run(command.split(), cwd=folder, check=True)
    print(f"{command}: {spent() - before:.0f} s of processor time\n", flush=True)


def main(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    run(folder, "marginlab init .")
    write_images(archive, folder)
    run(folder, f"marginlab fit train --test test --model photos.model --backbone {BACKBONE}")
    (folder / "params.yaml").write_text(STUDY)
    run(folder, "snakemake --cores 1")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
