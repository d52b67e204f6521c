"""Results as LaTeX macros, so that the numbers in a paper's prose are generated too."""

import re

from marginlab.report.analysis.results import Results
from marginlab.report.rendering.findings import verdict_counts
from marginlab.report.rendering.markup import tex
from marginlab.report.rendering.wording import plus_minus

_LOOKUP = r"""% \result{dataset/method/setting} gives mean and spread, and \resultmean{...} the mean alone.
\providecommand{\marginlabLookup}[1]{\ifcsname marginlab:#1\endcsname\csname marginlab:#1\endcsname
  \else\PackageError{marginlab}{There is no result #1}{See the file of macros for the names.}\fi}
\providecommand{\result}[1]{\marginlabLookup{both:#1}}
\providecommand{\resultmean}[1]{\marginlabLookup{mean:#1}}"""


def macros(results: Results) -> str:
    counts = verdict_counts(results)
    totals = {
        "Runs": len(results.records),
        "Agreeing": counts["agrees"],
        "Better": counts["better"],
        "Worse": counts["worse"],
    }
    lines = [_LOOKUP, *(rf"\def\results{name}{{{value}}}" for name, value in totals.items())]
    for result in results.cells:
        if found := result.spread():
            parts = filter(None, (result.cell.dataset, result.cell.method, result.cell.setting))
            # Spelt by code point, so that two names never share a key.
            key = re.sub(r"[^A-Za-z0-9.+/_-]", lambda match: f"({ord(match[0]):X})", "/".join(parts))
            for kind, text in (("both", plus_minus(found)), ("mean", f"{found.mean:.2f}")):
                lines.append(rf"\expandafter\def\csname marginlab:{kind}:{key}\endcsname{{{tex(text)}}}")
    return "\n".join(lines) + "\n"
