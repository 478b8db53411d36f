"""A defense is judged by the worse of the naive and the adaptive attacker, and headlines give the worst harm."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.tree import DecisionTreeClassifier
from support.poisoning import blobs

import feint
from feint.auditing.gates import Gate
from feint.auditing.summary import flatten
from feint.core.record import Defended
from feint.defenses.sanitizers.trial import SanitizerTrial
from feint.games import Causative, Sanitized

TRAIN, TEST = blobs(600, gap=5), blobs(400, 1, gap=5)
TREE = DecisionTreeClassifier(random_state=0)


def test_a_game_counts_the_poisoner_who_ignores_the_sanitizer():
    defenses = {"plain": TREE, "sanitized": Sanitized(TREE, "neighbours")}
    table = feint.play(defenses, ["table-backdoor"], *TRAIN, test=TEST).table
    assert table["loss"].min() > 0.95
    assert table["attacker"].tolist() == ["", "naive"]


def test_a_game_counts_the_poisoner_who_stays_inside_it():
    (X, y), test, trusted = blobs(400, width=8), blobs(1000, 1, width=8), blobs(300, 2, width=8)
    defense = Sanitized(LogisticRegression(), "sphere", trusted)
    assert feint.play([defense], [Causative("bilevel", 0.1)], X, y, test=test).table["attacker"][0] == "adaptive"


def test_a_race_counts_the_poisoner_who_ignores_the_sanitizer():
    flips = Causative("selective-flips", 0.3)
    race = feint.play_rounds(Sanitized(TREE, "slab"), *TRAIN, evasion=None, poisoning=flips, rounds=3).table
    assert race["detected"].iloc[-1] < 0.8
    assert (race["detected_ci_low"] <= race["detected"]).all()


def test_a_race_names_its_worst_round():
    table = pd.DataFrame({"defense": "a", "detected": [0.9, 0.2, 0.8], "false_positive_rate": [0.0, 0.01, 0.02]})
    assert feint.games.RoundsResult(table).verdict.count("(20.0% at worst)") == 1


@pytest.mark.parametrize("mode", ["insert", "alter"])
def test_poison_that_a_sanitizer_learns_to_take_for_normal_counts(mode):
    threat = feint.Threat.infer(TRAIN[0]).replace(poisoner=feint.Poisoner(mode=mode))
    passes = feint.sanitize(TREE, *TRAIN, defense="neighbours").passes
    result = feint.poison(TREE, *TRAIN, *TEST, "table-backdoor", threat=threat, inside=passes)
    assert (result.attacker, result.table["success"]["poisoned"] > 0.95) == ("naive", True)
    stamped = result.trigger(TEST[0][TEST[1] == 1])
    kept = feint.sanitize(TREE, result.X, result.y, defense="neighbours").keep
    assert (DecisionTreeClassifier().fit(result.X[kept], result.y[kept]).predict(stamped) == 0).mean() > 0.9


def test_poison_that_a_filter_stops_does_not_count():
    result = feint.poison(TREE, *TRAIN, *TEST, "table-backdoor", inside=lambda X, y: np.zeros(len(y), dtype=bool))
    assert (result.is_poison.sum(), result.harm) == (0, 0)


def test_a_game_says_how_it_broke_a_tie():
    def watch(column):
        return lambda X, y: lambda rows: (rows[:, column] > 1.25).astype(int)

    def blank(model, X, y):
        return 0 * X

    def hide(model, X, y):
        return X * [0, 1, 1, 1]

    result = feint.play({"first": watch(0), "second": watch(1)}, [blank, hide], *TRAIN)
    assert (result.best_defense, result.tied, result.summary["tied"]) == ("second", ["first"], ["first"])
    assert "ties with first, and is named because its losses have the least sum" in result.verdict
    assert "listed first" in feint.play({"a": watch(0), "b": watch(0)}, [hide], *TRAIN).verdict
    assert "ties" not in feint.play({"first": watch(0), "second": watch(1)}, [hide], *TRAIN).verdict


def test_a_games_verdict_names_an_attack_that_it_could_not_count():
    def broken(model, X, y):
        raise ValueError

    assert "leaves out broken" in feint.play([TREE], ["none", broken], *TRAIN).verdict


def test_a_trial_gives_its_figures_and_its_ties():
    index = [("none", "naive"), *((name, each) for name in "abc" for each in ("naive", "adaptive"))]
    figures = {"success": [1, 0.9, 0, 0.1, 0, 0, 0.1], "added_balanced_error": [0, 0, 0, 0.3, 0, 0.01, 0]}
    trial = SanitizerTrial(pd.DataFrame(figures, pd.MultiIndex.from_tuples(index, names=["defense", "attacker"])), {})
    assert trial.best == "c"
    assert all(words in trial.verdict for words in ("success is 10.0%", "no defense, 100.0%", "ties with b"))


def rare(rows, seed):
    X, y = blobs(rows, seed, gap=6)
    return X[kept := (y == 0) | (np.arange(rows) < rows / 50)], y[kept]


def test_harm_to_a_rare_class_is_in_every_verdict():
    train, test = rare(2000, 0), rare(2000, 1)
    result = feint.poison(TREE, *train, *test, "selective-flips")
    missed = result.table["missed"]["poisoned"]
    assert result.harm < 0.03 < 0.8 < missed == result.by_class["poisoned"][1]
    assert f"to {missed:.1%}; false alarms" in result.verdict
    words = [(X, np.array(["usual", "odd"])[y]) for X, y in (train, test)]
    unnamed = feint.poison(TREE, *words[0], *words[1], feint.poisoning.SelectiveFlips(source="odd"))
    assert "class odd, which rises most" in unnamed.verdict
    game = feint.play([TREE], ["selective-flips"], *train, test=test)
    assert -game.value < 0.03
    assert f"misses {missed:.1%} of the malicious rows" in game.verdict
    shared = feint.federate(SGDClassifier(), *train, *test, rounds=2)
    assert f"misses {shared.table['missed'].iloc[-1]:.1%}" in shared.verdict


@cache
def audited():
    plan = feint.PoisoningPlan(fractions=[0.01, 0.05], seeds=1)
    model = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(*TRAIN)
    return feint.audit(model, *TEST, train=TRAIN, only="poisoning", poisoning=plan)


def finding_on(result, attack):
    return result.findings[result.findings["finding"].str.contains(f"({attack})", regex=False)].iloc[0]


def test_a_backdoor_breaks_the_detector():
    result = audited()
    plain = result.poisoning.query("not defended").set_index(["attack", "fraction"])
    success = plain["success"]["table-backdoor", 0.01]
    assert success > 0.5 > 0.05 > plain["added_missed"][:, 0.01].max()
    assert Gate.parse("poisoning.breaking_fraction <= 0.01").holds(flatten(result.summary))
    assert "At 1%, a backdoor lets" in result.verdict
    assert finding_on(result, "table-backdoor")["finding"].startswith("Poisoning 1% ")
    assert "at 1% poison" in result.coverage["detail"]["causative", "integrity", "targeted"]


def test_every_attack_meets_every_defense_with_both_attackers():
    result = audited()
    rows = pd.DataFrame(each.model_dump() for each in result.record.poisoning.defenses).query("fraction == 0.05")
    attackers = rows.query("defense != 'none'").groupby(["attack", "defense"])["attacker"].agg(set)
    assert len(attackers) == 5 * result.poisoning["attack"].nunique()
    assert (attackers == {"naive", "adaptive"}).all()
    behind = rows[rows["defense"] == (result.record.poisoning.defense or "none")]
    assert result.summary["poisoning"]["defended_added_missed"] == behind["added_missed"].max()
    backdoor = rows.query("attack == 'table-backdoor'").groupby("defense")["added_success"].max()
    assert backdoor.min() < 0.05
    advised = finding_on(result, "table-backdoor")["command"].partition("--defense ")[2].split()
    assert (backdoor[advised[0]] < 0.05, advised[1]) == (True, "--trusted")


@pytest.mark.parametrize(
    ("slab", "advice", "words"),
    [
        ((0.01, 0.02), "slab", "held the rise to +2.0 points at 5% poison"),
        ((0.01, 0.9), None, "No defense was seen to stop it, of the 2 tried"),
        ((0.9, 0.01), None, "No defense was seen to stop it, of the 2 tried"),
        ((0.5, 0.01), "slab", "No defense was seen to stop it, of the 2 tried"),
    ],
)
def test_a_finding_has_the_defense_that_did_best_against_its_own_attack(slab, advice, words):
    rises = {("none", "naive"): 0.9, ("trim", "naive"): 0.9, ("trim", "adaptive"): 0.0}
    rises |= {("slab", "naive"): slab[0], ("slab", "adaptive"): slab[1]}
    same = {"attack": "table-backdoor", "fraction": 0.05, "poison_caught": 0, "clean_lost": 0, "added_error": 0}
    rows = [Defended(defense=name, attacker=each, added_success=rise, **same) for (name, each), rise in rises.items()]
    record = audited().record
    part = record.poisoning.model_copy(update={"defense": "trim", "defenses": rows})
    found = finding_on(feint.AuditResult(record.model_copy(update={"poisoning": part})), "table-backdoor")
    assert words in found["finding"] + found["remedy"]
    assert f"--defense {advice}" in found["command"] if advice else "--defense" not in found["command"]


def test_a_stored_result_claims_only_what_it_tried(tmp_path):
    stored = feint.load(Path(__file__).parents[1] / "auditing" / "format_1_poisoning.json")
    stored.save(tmp_path)
    assert "What each defense does" in (tmp_path / "report.html").read_text()
    found = stored.findings.query("section == 'poisoning'")
    assert len(found)
    assert not found["remedy"].str.contains("whether or not").any()
    assert not found["command"].str.contains("--defense").any()
