"""`feint.audit`: plans a run, summarises it, stores it, and holds it to gates."""
