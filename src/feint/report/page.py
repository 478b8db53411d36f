"""The report: one HTML file that loads nothing and runs no script."""

from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from feint.core.record import Evasion, Record
from feint.report import plots, threat_text, wording
from feint.report.findings import RULE, findings
from feint.report.grid import grid
from feint.report.harms import breaking_point
from feint.report.pictures import pictures
from feint.report.poison_plots import POISON_MEASURES, harm_curves
from feint.report.privacy_plots import log_roc
from feint.report.privacy_text import privacy_context
from feint.report.verdict import context, poisoning_context, verdict_by_section

Charts = dict[str, tuple[Any, float, float]]
"""By name: what draws it, its width and its height."""


def render(record: Record) -> str:
    pages = Environment(
        loader=PackageLoader("feint.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "percent": wording.percent,
        "amount": wording.amount,
        "counted": wording.counted,
        "cost": wording.cost,
        "points": wording.points,
    }
    return pages.get_template("report.html").render(
        record=record,
        evasion=record.evasion,
        figures=record.summary.get("evasion", {}),
        verdict=verdict_by_section(record),
        context=context(record),
        poisoning_context=poisoning_context(record),
        breaking=record.poisoning and breaking_point(record),
        privacy_context=privacy_context(record),
        charts={name: Markup(plots.as_svg(*chart, name)) for name, chart in _charts(record).items()},
        grid=grid(record),
        findings=findings(record),
        poison_measures=POISON_MEASURES,
        ranking_rule=RULE,
        evaded_rows=record.evasion and _evaded_rows(record.evasion),
        pictures=pictures,
        before_and_after=wording.before_and_after,
        threat_sentences=[
            threat_text.ACCESS[record.threat["access"]],
            threat_text.NORMS["text" if record.medium == "text" else record.threat["norm"]],
        ],
        feature_rows=threat_text.word_rows(record.threat.get("words", {}))
        if record.medium == "text"
        else threat_text.feature_rows(record.features, record.threat["norm"]),
        noun="word" if record.medium == "text" else "column",
    )


def _evaded_rows(evasion: Evasion) -> int:
    """Those that the uses of columns are counted over."""
    return sum(map(evasion.rows.status.count, ("exact", "bounded"))) if evasion.sample is None else evasion.sample


def _charts(record: Record) -> Charts:
    """No text of the user's goes into a chart, so each is safe to put in the page as it is."""
    charts = _evasion_charts(record.evasion, record.summary["evasion"]) if record.evasion else {}
    for measure, label in POISON_MEASURES.items():
        if record.poisoning and any(getattr(curve, measure) for curve in record.poisoning.curves):
            draw = partial(harm_curves, curves=record.poisoning.curves, measure=measure, label=label)
            charts |= {measure: (draw, 9.8, 3.2), f"{measure}_narrow": (draw, 4.0, 3.6)}
    if record.privacy:
        leak = partial(log_roc, curves=record.privacy.points, strongest=record.privacy.attack)
        charts |= {"leak": (leak, 9.8, 3.8), "leak_narrow": (leak, 4.0, 4.2)}
    return charts


def _evasion_charts(evasion: Evasion, figures: dict[str, Any]) -> Charts:
    rows, curves = evasion.rows, evasion.curves
    detection = partial(
        plots.detection_curve, lower=np.array(rows.lower), upper=np.array(rows.upper), budget=figures.get("budget")
    )
    charts: Charts = {"detection": (detection, 9.8, 3.5), "detection_narrow": (detection, 4.0, 3.4)}
    rungs = evasion.ladder.rungs if evasion.ladder else []
    if any(0 < cost < np.inf for rung in rungs for cost in rung.costs):
        queries = partial(plots.query_curves, rungs=rungs)
        charts |= {"queries": (queries, 9.8, 2.6), "queries_narrow": (queries, 4.0, 2.8)}
    if curves:
        recall, rate, benign = 1 - figures["missed"], figures["false_positive_rate"], figures["benign_rows"]
        flagged = recall * figures["rows"] + rate * benign
        precision = recall * figures["rows"] / flagged if flagged else 1.0
        roc = partial(plots.roc_curve, curves=curves, benign=benign, false_positive_rate=rate, recall=recall)
        charts |= {
            "roc": (roc, 4.6, 3.0),
            "precision": (partial(plots.precision_curve, curves=curves, precision=precision, recall=recall), 4.6, 3.0),
        }
    if curve := evasion.failure_curve:
        failure = partial(plots.failure_curve, curve=curve, benign=benign, false_positive_rate=rate, afr=figures["afr"])
        charts |= {"failure": (failure, 9.8, 3.0), "failure_narrow": (failure, 4.0, 3.2)}
    return charts
