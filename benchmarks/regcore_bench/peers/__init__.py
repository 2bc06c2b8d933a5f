"""Other people's methods, as solvers, so that a suite runs them as it runs ours."""
