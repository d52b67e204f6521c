"""`marginlab fit`, which trains a `Classifier` on a file and saves it."""

import math
from pathlib import Path
from typing import Annotated

import typer

from marginlab._errors import InputError
from marginlab.cli.options import ENCODING, Anyway, Independent, Sheet, Time

_TEST_SHARE = 0.2
_METHOD = (
    "Any method of a study, such as gamm, random-forest or the net ce+aug+lm, or any classifier as "
    "MODULE:NAME. By default gamm-ensemble, or ce+lm for pixels."
)
_SET = "A setting or an argument of the method, as in params.yaml. May be repeated."
_BACKBONE = (
    "Train on the features of a pretrained network: a timm model such as resnet18.a1_in1k, or a folder."
)
_DATA = "Reading the data"


def _column(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=help, rich_help_panel=_DATA)


def fit(
    data: Annotated[Path, typer.Argument(help="A labelled table or data file, or a folder of images.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[str | None, typer.Option(metavar="NAME", help=_METHOD)] = None,
    label: Annotated[str | None, _column("The column of labels, if it is not obvious.")] = None,
    ignore: Annotated[list[str] | None, _column("A column to leave out. May be repeated.")] = None,
    test: Annotated[Path | None, typer.Option(help="Labelled data to score the model on.")] = None,
    test_share: Annotated[
        float | None,
        typer.Option(
            help="Without --test, the share to hold out; 0 for no score.", show_default=str(_TEST_SHARE)
        ),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="A machine's lambda, or the strength of +lm. By default it is tuned.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default, more for fewer rows.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Fixes the splits and the training.")] = 0,
    device: Annotated[str, typer.Option(help="For a net or a backbone: cpu, cuda or cuda:N.")] = "cpu",
    group: Annotated[
        str | None, _column("Rows with one value here, such as a patient's, are held out together.")
    ] = None,
    time: Time = None,
    independent: Independent = False,
    sheet: Sheet = None,
    anyway: Anyway = False,
    categorical: Annotated[
        list[str] | None, _column("A column whose numbers are codes. May be repeated.")
    ] = None,
    keep: Annotated[
        list[str] | None, _column("A column to use even if it seems to number the rows. May be repeated.")
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=ENCODING, rich_help_panel=_DATA),
    ] = None,
    image_size: Annotated[
        int | None, typer.Option(metavar="N", help="Read images at N x N pixels.", rich_help_panel=_DATA)
    ] = None,
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help=_BACKBONE)] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Give each class the same weight, however rare it is.")
    ] = False,
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help=_SET)] = None,
    uncalibrated: Annotated[
        bool, typer.Option("--no-calibration", help="Skip the training that calibrates the probabilities.")
    ] = False,
    weight: Annotated[str | None, _column("The column that says how much each row counts.")] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Of two classes, predict the --positive one if its probability is at least P.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="Which of two classes is the positive one. By default it is 1, true or yes. With other "
            "labels, --threshold needs it.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write an HTML page of scores, curves and each column's importance."
        ),
    ] = None,
) -> None:
    """Train a classifier on your data, score it on held-out rows, and save it."""
    from marginlab import Classifier
    from marginlab.cli.terminal import command_terminal
    from marginlab.models import page
    from marginlab.models.choice import parse_assignments
    from marginlab.models.model_file import check_destination

    with command_terminal() as terminal:
        if test and test_share is not None:
            raise InputError("give either --test or --test-share.")
        if alpha is not None and not 0 <= alpha < math.inf:
            raise InputError(f"--alpha must be a positive number, not {alpha:g}.")
        check_destination(model)
        if report:
            if report.resolve() == model.resolve() or test_share == 0:
                raise InputError("--report needs a file of its own, and rows to hold out.")
            page.check_destination(report)
        classifier = Classifier(
            method,
            seed,
            settings=parse_assignments(assignments or ()),
            alpha=alpha,
            epochs=epochs,
            balanced=balanced,
            calibrate=not uncalibrated,
            test_share=_TEST_SHARE if test_share is None else test_share,
            label=label,
            ignore=ignore or (),
            group=group,
            time=time,
            independent=independent,
            sheet=sheet,
            anyway=anyway,
            categorical=categorical or (),
            keep=keep or (),
            encoding=encoding,
            image_size=image_size,
            backbone=backbone,
            device=device,
            weight=weight,
            threshold=threshold,
            positive=positive,
        )
        classifier.fit(data, test=test, listener=terminal).save(model)
        terminal.report(f"Wrote {model}: {classifier.description_}.")
        if report:
            classifier.write_report(report)
            terminal.report(f"Wrote {report}.")
