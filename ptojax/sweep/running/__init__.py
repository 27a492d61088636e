"""Running sweeps, on this machine or on a cluster, and replaying a saved case."""
