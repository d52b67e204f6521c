import numpy as np
from scipy.special import softmax

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from marginlab.study.store.scores import Scores
from tests.support import plan_of, run_here


def scores_of(kind, classes=3, seed=0, skill=1.5):
    random = np.random.default_rng(seed)
    y = random.choice(classes, 200, p=softmax(np.arange(classes)))
    scores = (random.normal(size=(200, classes)) + skill * np.eye(classes)[y]).astype(np.float32)
    scores = softmax(scores, axis=1) if kind == "probabilities" else scores
    return Scores(scores, y, scores.argmax(axis=1), kind)


def train_and_report(settings):
    plan = plan_of(settings)
    run_here(plan)
    results = load_results(plan)
    write_summary(results)
    write_report(results)
    return results
