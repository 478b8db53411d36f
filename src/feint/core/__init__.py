"""What every layer shares: threats, tables, cards, result data and errors."""
