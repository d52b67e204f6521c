"""Writes a report's figures. One whose results and settings have not changed is copied, and not drawn."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
from matplotlib import ft2font

from marginlab._files import file_digest, json_digest
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.document import Picture
from marginlab.report.rendering.fonts import Fonts
from marginlab.report.rendering.style import save_figure
from marginlab.study import freshness, paths


@dataclass
class FigureFiles:
    """`folder` has the study's earlier figures. Without it, all are drawn and nothing is remembered."""

    results: Results
    fonts: Fonts
    folder: Path | None
    _digests: dict[str | None, str] = field(default_factory=dict)
    _drawn: list[freshness.Product] = field(default_factory=list)

    def write(self, picture: Picture, experiment: str | None, target: Path) -> bytes:
        """Write the PDF and the PNG, and return the PNG. `experiment` is the only one that it shows."""
        if not self.folder:
            return save_figure(picture.figure, target / picture.name)
        png, pdf = (self.folder / f"{picture.name}.{suffix}" for suffix in ("png", "pdf"))
        stamp = paths.stamp(self.results.plan.study, f"figures/{picture.name}")
        product = freshness.Product(stamp, self._made_from(experiment), [png, pdf])
        if not product.is_current():
            self._drawn.append(product)
            return save_figure(picture.figure, target / picture.name)
        target.mkdir(exist_ok=True)
        for file in product.files:
            shutil.copyfile(file, target / file.name)
        return png.read_bytes()

    def remember(self) -> None:
        """Call this once the new figures are in `folder`."""
        for product in self._drawn:
            product.stamp()

    def _made_from(self, experiment: str | None) -> str:
        if experiment not in self._digests:
            results = self.results
            plan = results.plan.of_experiment(experiment) if experiment else results.plan
            fonts = [file_digest(Path(file)) for file in self.fonts.files.values()]
            drawn_with = [matplotlib.__version__, ft2font.__freetype_version__, fonts]
            # A method keeps its colour throughout the study, so the other experiments' methods count too.
            self._digests[experiment] = json_digest(
                [freshness.figures_digest(plan, results.records), results.method_names, drawn_with]
            )
        return self._digests[experiment]
