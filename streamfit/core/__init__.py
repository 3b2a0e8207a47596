"""From a call to a state: input, checks, threads, locks and the saved format."""
