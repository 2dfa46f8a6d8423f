"""Choose the runs of each check, and build its report."""
