"""The `graph` family: the distribution of TabICLv2's prior. docs/graph.md describes it."""
