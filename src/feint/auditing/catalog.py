"""Every family's methods, in one list."""

from feint.core.cards import Card
from feint.evasion.catalog import ATTACKS


def catalog() -> list[Card]:
    """The card of every attack and defense."""
    return sorted((attack.card for attack in ATTACKS.values()), key=lambda card: (not card.proves, card.name))
