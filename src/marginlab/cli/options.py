"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from marginlab.study.settings.schema import Settings

Names = list[str] | None
Study = Annotated[
    str | None, typer.Option(help="A study from params.yaml, instead of the one that it names.")
]
Experiments = Annotated[Names, typer.Option(metavar="NAME", help="Only this experiment. May be repeated.")]
Methods = Annotated[Names, typer.Option(metavar="NAME", help="Only this method. May be repeated.")]
Values = Annotated[
    Names, typer.Option(metavar="VALUE", help="Only this swept value, as 5 or percent=5. May be repeated.")
]
ENCODING = "The encoding of a text file that is not UTF-8, such as cp1252."
Time = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The rows follow each other by this column, so the latest are held out."
    ),
]
Independent = Annotated[
    bool, typer.Option("--independent", help="Do not look for rows that belong together.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook that has several.")]
Anyway = Annotated[
    bool,
    typer.Option("--anyway", help="Use a later file even if a column's meaning seems to have changed."),
]
Repeats = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N seeds of each cell.")]


def chosen_settings(
    study: str | None,
    experiments: Names = None,
    methods: Names = None,
    values: Names = None,
    repeats: int | None = None,
) -> "Settings":
    from marginlab.study import paths
    from marginlab.study.settings.params_file import load_settings

    part = {"experiments": experiments, "methods": methods, "settings": values, "repeats": repeats}
    given = {"study": study, **part}
    return load_settings(paths.SETTINGS, {key: value for key, value in given.items() if value})
