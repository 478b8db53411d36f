"""A headline at some fraction gives the attack that does worst there."""

from feint.core.record import Estimate, HarmCurve
from feint.report.harms import worst_harms


def curve(attack, *rises):
    estimates = [Estimate(mean=rise, low=rise, high=rise) for rise in rises]
    facts = {"attack": attack, "defended": False, "has_trigger": False, "fractions": [0.05, 0.1]}
    return HarmCurve(**facts, added_error=estimates, added_missed=estimates)


def test_the_attack_with_the_largest_rise_does_not_hide_a_worse_one_at_less_poison():
    curves = [curve("late", 0.2, 0.9), curve("early", 0.6, 0.7), curve("alike", 0.205, 0.3)]
    assert [harm.curve.attack for harm in worst_harms(curves, 0.05, "missed")] == ["early", "late"]
    assert [harm.curve.attack for harm in worst_harms(curves[::2], 0.05, "missed")] == ["late"]
