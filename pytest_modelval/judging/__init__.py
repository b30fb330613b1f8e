"""From an assertion and a `Summary` to a `Verdict`."""
