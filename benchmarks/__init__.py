"""lrcore beside its pure twin and its peers. docs/benchmarks.md has the method."""
