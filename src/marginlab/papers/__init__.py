"""The papers that results are checked against: their figures, their protocols and their claims."""

from marginlab.papers.base import Paper
from marginlab.papers.gamm import GammPaper
from marginlab.papers.margin_nets import NetsPaper

PAPERS: tuple[Paper, ...] = (NetsPaper(), GammPaper())


def paper_of(section: str) -> Paper | None:
    """The paper that the methods of this section of `params.yaml` are set beside."""
    return next((paper for paper in PAPERS if section in paper.sections), None)
