"""Results as LaTeX macros, so that the numbers in a paper's prose are generated too."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from marginlab.report.analysis.baseline import Lead
from marginlab.report.analysis.cells import CellResult, metric_names
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.agreement import tally
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.phrases import fixed, interval_ends, p_value, plus_minus, seeds_mark
from marginlab.study.planning.entries import spell

# A key is first taken as it was typed, and then with any macros in it expanded.
_LOOKUP = r"""% \result{dataset/method/setting} gives mean and spread, and \resultmean{...} the mean alone.
% \resultgain, \resultinterval and \resultp give its gain over the experiment's baseline.
% Add /metric to name the metric. Without it, a key keeps the metric that it first had, or is an error.
\providecommand{\marginlabLookup}[1]{\ifcsname marginlab:\detokenize{#1}\endcsname
  \csname marginlab:\detokenize{#1}\endcsname
  \else\ifcsname marginlab:#1\endcsname\csname marginlab:#1\endcsname
  \else\PackageError{marginlab}{There is no result \detokenize{#1}}
  {See the file of macros for the names.}\fi\fi}
\providecommand{\result}[1]{\marginlabLookup{both:#1}}
\providecommand{\resultmean}[1]{\marginlabLookup{mean:#1}}
\providecommand{\resultgain}[1]{\marginlabLookup{gain:#1}}
\providecommand{\resultinterval}[1]{\marginlabLookup{interval:#1}}
\providecommand{\resultp}[1]{\marginlabLookup{p:#1}}
\providecommand{\marginlabGain}[4]{\expandafter\def\csname marginlab:gain:\detokenize{#1}\endcsname{#2}
  \expandafter\def\csname marginlab:interval:\detokenize{#1}\endcsname{#3}
  \expandafter\def\csname marginlab:p:\detokenize{#1}\endcsname{#4}}
\providecommand{\marginlabDefine}[3]{\expandafter\def\csname marginlab:both:\detokenize{#1}\endcsname{#2}
  \expandafter\def\csname marginlab:mean:\detokenize{#1}\endcsname{#3}}"""


MACROS = "_macros.tex"
_MEANING = re.compile(r"^% (\S+) means (\S+)%$", re.MULTILINE)
_DEFINITION = re.compile(r"^\\marginlabDefine\{(\S+?)\}(\{.*)$", re.MULTILINE)


def macros(results: Results, earlier: Path) -> str:
    """`earlier` is the file that these will replace, which knows what the short keys have meant."""
    meanings = _meanings(results, earlier.read_text("utf-8", "replace") if earlier.is_file() else "")
    verdicts = tally(results.all_comparisons)
    totals = {
        "Runs": len(results.records),
        "Agreeing": verdicts["agrees"],
        "Better": verdicts["better"],
        "Worse": verdicts["worse"],
        "Open": verdicts["open"],
    }
    # Where two spellings meet in one key, the surer one comes later and wins.
    values = {key: texts for _, key, texts in sorted(_entries(results, meanings), key=lambda entry: entry[0])}
    lines = [_LOOKUP, *(rf"\def\results{name}{{{value}}}" for name, value in totals.items())]
    for key, (both, mean, *gain) in values.items():
        lines.append(rf"\marginlabDefine{{{key}}}{{{both}}}{{{mean}}}")
        if gain:
            lines.append(rf"\marginlabGain{{{key}}}" + "".join(f"{{{text}}}" for text in gain))
    lines += [f"% {key} means {metric}" for key, metric in meanings.items()]
    # Each line's end would otherwise be a space, where the file is input inside a paragraph.
    return "".join(f"{line}%\n" for line in "\n".join(lines).split("\n"))


def _meanings(results: Results, earlier: str) -> dict[str, str]:
    """The metric of each short key. Earlier releases did not note it, but their values show it."""
    meanings, defined = dict(_MEANING.findall(earlier)), dict(_DEFINITION.findall(earlier))
    for result in (result for result in results.cells if result.spread()):
        key, experiment = _spellings(_paths(result)[0])[-1], result.experiment
        if key in defined and key not in meanings:
            same = (
                name for name, text in defined.items() if name.startswith(f"{key}/") and text == defined[key]
            )
            meanings[key] = next(same, f"/{experiment.metric}").rpartition("/")[2].replace("(3A)", ":")
        meanings.setdefault(key, metric_names(experiment)[0])
    return meanings


def _entries(
    results: Results, meanings: dict[str, str]
) -> Iterator[tuple[tuple[bool, int], str, tuple[str, ...]]]:
    for grid, result in ((each, result) for each in results.grids() for result in each.results):
        first = metric_names(result.experiment)[0]
        names = [*result.experiment.metrics, "error", "accuracy"]
        texts = {f"/{name}": found for name in names if (found := _texts(grid, result, name))}
        for key, name, view in results.tested_metrics(result):
            if found := _texts(results.tested_grids(grid)[key.rpartition("@")[2]], view, name):
                texts[f"/{key}"] = found
        key = _spellings(_paths(result)[0])[-1]
        if (meant := meanings.get(key, first)) != first:
            advice = f"Write {key}/{meant} or {key}/{first}"
            message = f"The result {key} was {meant}, and would now be {first}. {advice}"
            texts[""] = (rf"\PackageError{{marginlab}}{{\detokenize{{{message}}}}}{{}}",) * 5
        elif f"/{first}" in texts:
            texts[""] = texts[f"/{first}"]
        for path, (ending, text) in product(_paths(result), texts.items()):
            yield from (((not ending, rank), key, text) for rank, key in enumerate(_spellings(path + ending)))


def _texts(grid: Grid, result: CellResult, name: str) -> tuple[str, ...]:
    """The mean with and without its spread, and then any gain. It is empty if there is no mean."""
    if not (found := result.spread(name)):
        return ()
    metric = grid.output.metric(name)
    lead = grid.same_data(metric)[grid.data_of(result)].gains.get(result)
    return (
        tex(plus_minus(found, metric.decimals) + seeds_mark(result)),
        tex(fixed(found.mean, metric.decimals)),
        *(_gain_texts(lead, metric.decimals) if lead else ()),
    )


def _gain_texts(lead: Lead, decimals: int) -> Iterator[str]:
    yield from map(tex, (fixed(lead.size.mean, decimals), interval_ends(lead.size, decimals)))
    # So that it can stand in a formula too.
    yield p_value(lead.p).replace("<", r"\ensuremath{<}")


def _paths(result: CellResult) -> list[str]:
    """A crossed setting may be written as in summary.csv, or as its values in order."""
    cell = result.cell
    values = [spell(cell.values[key]) for key in result.experiment.axes]
    settings = [[cell.setting], values] if len(values) > 1 else [[cell.setting]]
    return ["/".join(filter(None, (cell.dataset, cell.method, *setting))) for setting in settings]


def _spellings(path: str) -> list[str]:
    """Escaped as in LaTeX text, as typed as far as TeX allows, and by code point, which spells any name."""
    by_code_point = re.sub(r"[^A-Za-z0-9.+/_-]", lambda match: f"({ord(match[0]):X})", path)
    if "\\" in path or "^^" in path or not path.isprintable():
        return [by_code_point] * 3
    return [re.sub(r"[%#{}_&$]", r"\\\g<0>", path), re.sub(r"[%#{}]", r"\\\g<0>", path), by_code_point]
