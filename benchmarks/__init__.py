"""Long runs on real data. `docs/benchmarks.md` has the commands and their results."""
