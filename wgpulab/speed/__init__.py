"""How fast ops run: timings, ceilings, races, tuning, and the suite of workloads."""
