"""What the attacks that read the model share: its cells, the check against its source, and the MILP."""
