"""What `feint.harden` returns."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from feint.core.metrics import effective_rows, share_interval
from feint.core.parts import count_within
from feint.core.shown import Shown, html_table
from feint.core.threat import Threat
from feint.defenses.choice import DEFAULT_LOSS, Entry, held_share, helps, loss
from feint.defenses.method import Task
from feint.defenses.operating_point import Served
from feint.models.recipe import learner_of, why_no_recipe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_FALSE_ALARMS = 10


@dataclass(frozen=True, repr=False, eq=False)
class HardeningResult(Shown):
    """The chosen model, and how every candidate did on held-out rows.

    Attributes:
        model: Trained on all the rows. Its own `predict` is the hardened decision. If nothing helped, it is the
            original, with its `predict` moved to any `threshold` or `fpr` that you gave.
        threshold: The malicious class's probability, or score, from which `predict` flags a row. It is None for a
            model that was left as it was, or whose `predict` compares several scores.
        method: The chosen method's name, or None if nothing helped.
        table: A row for the original and for each candidate. `detected` is the share of malicious rows caught with
            no attacker, `unbeaten` the share that no attack evaded within the budget, and `proved` the share that
            none can.
        verdict: The outcome, in a paragraph.
        fpr: The false-positive rate at which all were compared.
        goal: `positive` or `benign`, and the model's class, as `feint.evade` takes them.
        not_run: By method: why it does not apply, and the remedy.
        needs_threshold: Whether nothing helped and the original, such as a function, cannot hold a threshold. Only
            then must you apply `threshold` yourself.
    """

    model: Any
    threshold: float | None
    method: str | None
    table: pd.DataFrame
    verdict: str
    fpr: float
    goal: dict[str, Any]
    threat: Threat
    not_run: dict[str, str]
    notes: list[str]
    needs_threshold: bool = False

    @classmethod
    def of(
        cls,
        served: Served,
        entries: list[Entry],
        chosen: Entry,
        task: Task,
        max_loss: float | None,
        not_run: dict[str, str],
        notes: list[str],
    ) -> Self:
        table = pd.DataFrame([_row(each) | {"chosen": each is chosen} for each in entries])
        by_hand = served.model is task.model and served.threshold is not None
        verdict = _verdict(entries, chosen, task, _how_to_serve(served, by_hand, chosen, task), max_loss)
        notes = notes + _notes(entries, chosen, task, served.model)
        method = None if chosen.maker is None else chosen.method
        return cls(*served, method, table, verdict, task.fpr, task.goal, task.threat, not_run, notes, by_hand)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each candidate's detection under attack against its detection with no attacker."""
        from feint.report.plots import pyplot_axes
        from feint.report.trade_off import trade_off

        ax = ax or pyplot_axes()
        trade_off(ax, self.table)
        return ax

    def _html(self) -> str:
        skipped = "".join(f"<li>{escape(f'{name}: {why}')}</li>" for name, why in self.not_run.items())
        table = html_table(self.table, "{:.3f}", index=False)
        return table + f"<details><summary>Not run</summary><ul>{skipped}</ul></details>" * bool(skipped)


def _row(entry: Entry) -> dict[str, Any]:
    trial = entry.trial
    return {
        "method": entry.method,
        "setting": entry.setting,
        "false_positive_rate": trial.false_alarms.mean(),
        "detected": trial.caught.mean(),
        "unbeaten": trial.share(trial.unbeaten),
        "proved": np.nan if trial.proved is None else trial.share(trial.proved),
        "threshold": np.nan if trial.threshold is None or (trial.scale and trial.scale.by_lead) else trial.threshold,
        "own_kind": entry.own_kind,
    }


def _how_to_serve(served: Served, by_hand: bool, chosen: Entry, task: Task) -> str:
    if by_hand:
        return f" This model cannot hold a threshold, so flag a row when its score is at least {served.threshold!r}."
    if served.model is task.model:
        return ""
    at = "" if served.threshold is None else f", from a score of {served.threshold!r}"
    return f" The {'new model' if chosen.maker else 'copy'}'s own predict flags rows at that rate{at}."


def _verdict(entries: list[Entry], chosen: Entry, task: Task, serve: str, max_loss: float | None) -> str:
    original, trial = entries[0].trial, chosen.trial
    before, after = held_share(original, original), held_share(trial, original)
    how = "that no attack evaded" if original.proved is None else "provably detected"
    where = f"within the {task.threat.norm} budget of {task.threat.budget:g}, at {task.fpr:.2%} false positives"
    if why_no_recipe(task.model):
        serve += (
            " The model could not be trained again without the held-out rows. If it learnt from them, these figures "
            "are too kind and it flags more benign rows than that: harden it on rows that it has not seen."
        )
    if chosen.maker is None:
        points = 100 * (DEFAULT_LOSS if max_loss is None else max_loss)
        why = (
            "No method applies"
            if len(entries) == 1
            else f"Nothing helps without losing over {points:g} points of detection with no attacker"
            if any(helps(each.trial, original) for each in entries)
            else "Nothing helps by more than chance"
        )
        kept = "the model is unchanged" + " but for its threshold" * (trial.threshold is not None)
        return f"{why}, so {kept}. The share of malicious rows {how} {where}, is {before:.1%}.{serve}"
    low, high = share_interval(after, effective_rows(trial.sample.weights, trial.sample.attacked_copies))
    return (
        f"{chosen.name} raises the share of malicious rows {how} {where}, from {before:.1%} to {after:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}). With no attacker, detection goes from {original.caught.mean():.1%} "
        f"to {trial.caught.mean():.1%}.{serve}"
    )


def _notes(entries: list[Entry], chosen: Entry, task: Task, model: Any) -> list[str]:
    original = entries[0].trial
    notes = [f"{each.name}: {each.trial.withdrawal}" for each in entries if each.trial.withdrawal]
    if original.proved is None:
        notes.append(
            "There are no proofs for this model and access, so candidates were compared on the attacks that Feint "
            "found. A better attack may evade more."
        )
    if type(model) is not type(task.model) or type(learner_of(model)) is not type(learner_of(task.model)):
        notes.append(
            f"The result is another kind of model: a {type(model).__name__} ({type(learner_of(model)).__name__})."
        )
    hardest = max(entries, key=lambda each: held_share(each.trial, original))
    if (
        helps(hardest.trial, original)
        and held_share(hardest.trial, original) > held_share(chosen.trial, original) + 0.02
    ):
        notes.append(
            f"{hardest.name} reaches {held_share(hardest.trial, original):.1%}, and changes detection with no "
            f"attacker by {-100 * loss(hardest.trial, original):+.1f} points. To have it, raise max_loss "
            "(--max-loss)."
        )
    benign = len(set(original.sample.benign_copies))
    if original.scores is not None and (alarms := count_within(task.fpr, benign)) < _FEW_FALSE_ALARMS:
        notes.append(
            f"The thresholds rest on {alarms} false alarms among {benign:,} distinct held-out benign rows, so the "
            "figures are rough. Add benign rows, or raise fpr."
        )
    return notes
