"""Everything that decides an episode."""
