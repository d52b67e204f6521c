"""The verdicts on the papers' claims."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.papers import PAPERS
from marginlab.papers.base import Test
from marginlab.report.analysis.claims import CLAIMS, judge, tests_of
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import Interval
from marginlab.report.rendering.document import Bold, Chapter, Table, Titled
from marginlab.report.rendering.phrases import NOTHING, fixed, listed, p_value, significant

_OUTCOMES = {"holds": "Shown to hold", "undecided": "Undecided", "fails": "Shown to fail"}


def claims_sentences(results: Results) -> Iterator[str]:
    """For each paper, its claims by their outcome. One that holds in only some tests gives the count."""
    judged = _judged(results)
    for paper in PAPERS:
        verdicts = {
            words: found
            for claim, words in paper.claims.items()
            if (found := Counter(end for test, *_, end in judged if test.claim == claim and test.claimed))
        }
        by_outcome = defaultdict(list)
        for words, found in verdicts.items():
            outcome = next(word for word in ("fails", "holds", "undecided") if found[word])
            share = f" (in {found[outcome]} of {found.total()} tests)" if len(found) > 1 else ""
            by_outcome[outcome].append(f"“{words}”{share}")
        if by_outcome:
            parts = (
                f"{word}: {listed(by_outcome[end])}." for end, word in _OUTCOMES.items() if by_outcome[end]
            )
            ending = "" if "fails" in by_outcome else " None fails."
            yield Titled(f"The claims about {paper.subject}", " ".join(parts) + ending)


def _judged(results: Results) -> list[tuple[Test, Interval, float, str]]:
    return judge(tests_of(results)) if results.output.claims else []


def claims_section(results: Results) -> Iterator[Chapter]:
    judged = _judged(results)
    decimals = results.output.metric("accuracy").decimals
    if not judged:
        return
    points, tables = [], []
    for claim, words in CLAIMS.items():
        verdicts = Counter(verdict for test, *_, verdict in judged if test.claim == claim and test.claimed)
        tally = [f"{word} in {verdicts[word]}" for word in ("holds", "fails", "undecided") if verdicts[word]]
        outcome = listed(tally) if tally else ""
        total = count_of(verdicts.total(), "test")
        points.append(
            f"{words}: {outcome} of {total}." if verdicts else f"{words}: not tested by this study."
        )
    for paper in PAPERS:
        rows: list[list[str]] = []
        previous = None
        for test, found, p, verdict in judged:
            if test.claim not in paper.claims:
                continue
            if test.claim != previous:
                rows.append([Bold(CLAIMS[test.claim]), *[""] * 6])
            previous = test.claim
            rows.append(_claim_row(test, found, p, verdict, decimals))
        caption = (
            f"The claims about {paper.subject}, with 95% intervals from n seeds. Differences are in "
            "percentage points, and × marks a geometric mean."
        )
        header = ["Quantity", "Claim", "Mean", "Interval", "n", "p", "Verdict"]
        if rows:
            tables.append(Table(f"_claims.{paper.name}", caption, "prrrrrl", header, rows))
    limits = (
        "Each quantity is averaged over the whole cells that bear on it, and Holm's correction covers all "
        f"{sum(test.claimed for test, *_ in judged)} tests. "
        "The papers put no number on words such as “near”, “close” or “comparable”, so the limits in the "
        "tables are ours. A quantity is “not claimed” where the paper says nothing of it, or where its own "
        "figures are beyond the limit. The weights task counts as harder from 20 dimensions and 50 planes on."
    )
    yield Chapter("The papers' claims", [limits], points, [*tables])


def _claim_row(test: Test, found: Interval, p: float, verdict: str, decimals: int) -> list[str]:
    def shown(value: float) -> str:
        return significant(math.exp(min(value, 700))) if test.is_ratio else fixed(value, decimals)

    times = "×" if test.is_ratio else ""
    value = math.exp(test.limit) if test.is_ratio else test.limit
    limit = f"{'>' if test.above else '<'}\u00a0{value:.4g}{times}"
    interval = "no spread" if math.isnan(found.low) else f"{shown(found.low)} to {shown(found.high)}"
    limit, p_text = (limit, p_value(p)) if test.claimed else (NOTHING, NOTHING)
    return [test.quantity, limit, shown(found.mean) + times, interval, str(found.n), p_text, verdict]
