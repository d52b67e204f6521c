"""Results as LaTeX macros, so that the numbers in a paper's prose are generated too."""

import re
from collections.abc import Iterator

from marginlab.report.analysis.cells import Result, metric_names
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.agreement import tally
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.phrases import fixed, plus_minus, seeds_mark
from marginlab.study.planning.entries import spell

# A key is first taken as it was typed, and then with any macros in it expanded.
_LOOKUP = r"""% \result{dataset/method/setting} gives mean and spread, and \resultmean{...} the mean alone.
% Add /metric for a metric other than the experiment's first.
\providecommand{\marginlabLookup}[1]{\ifcsname marginlab:\detokenize{#1}\endcsname
  \csname marginlab:\detokenize{#1}\endcsname
  \else\ifcsname marginlab:#1\endcsname\csname marginlab:#1\endcsname
  \else\PackageError{marginlab}{There is no result \detokenize{#1}}
  {See the file of macros for the names.}\fi\fi}
\providecommand{\result}[1]{\marginlabLookup{both:#1}}
\providecommand{\resultmean}[1]{\marginlabLookup{mean:#1}}
\providecommand{\marginlabDefine}[3]{\expandafter\def\csname marginlab:both:\detokenize{#1}\endcsname{#2}
  \expandafter\def\csname marginlab:mean:\detokenize{#1}\endcsname{#3}}"""


def macros(results: Results) -> str:
    verdicts, tests = found = tally(results.comparisons.values())
    totals = {
        "Runs": len(results.records),
        "Agreeing": verdicts["agrees"],
        "Better": verdicts["better"],
        "Worse": verdicts["worse"],
        "Tested": tests.total(),
        "Different": found.different,
        "DifferentBetter": tests["better"],
        "DifferentWorse": tests["worse"],
    }
    # Where two spellings meet in one key, the surer one comes later and wins.
    values = {key: texts for _, key, texts in sorted(_entries(results), key=lambda entry: entry[0])}
    lines = [_LOOKUP, *(rf"\def\results{name}{{{value}}}" for name, value in totals.items())]
    lines += [rf"\marginlabDefine{{{key}}}{{{both}}}{{{mean}}}" for key, (both, mean) in values.items()]
    # Each line's end would otherwise be a space, where the file is input inside a paragraph.
    return "".join(f"{line}%\n" for line in "\n".join(lines).split("\n"))


def _entries(results: Results) -> Iterator[tuple[tuple[bool, int], str, tuple[str, str]]]:
    for result in results.cells:
        names = metric_names(result.experiment)
        endings = {"": names[0]} | {f"/{name}": name for name in result.experiment.metrics}
        for ending, name in endings.items():
            if found := result.spread(name):
                decimals = results.output.metric(name).decimals
                texts = (
                    tex(plus_minus(found, decimals) + seeds_mark(result)),
                    tex(fixed(found.mean, decimals)),
                )
                for path in _paths(result):
                    yield from (
                        ((not ending, rank), key, texts) for rank, key in enumerate(_spellings(path + ending))
                    )


def _paths(result: Result) -> list[str]:
    """A crossed setting may be written as in summary.csv, or as its values in order."""
    cell = result.cell
    values = [spell(cell.values[key]) for key in result.experiment.axes]
    settings = [[cell.setting], *[values] * (len(values) > 1)]
    return ["/".join(filter(None, (cell.dataset, cell.method, *setting))) for setting in settings]


def _spellings(path: str) -> list[str]:
    """Escaped as in LaTeX text, as typed as far as TeX allows, and by code point, which spells any name."""
    by_code_point = re.sub(r"[^A-Za-z0-9.+/_-]", lambda match: f"({ord(match[0]):X})", path)
    if "\\" in path or "^^" in path or not path.isprintable():
        return [by_code_point] * 3
    return [re.sub(r"[%#{}_&$]", r"\\\g<0>", path), re.sub(r"[%#{}]", r"\\\g<0>", path), by_code_point]
