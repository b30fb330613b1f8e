"""What workers do with a job: prepare it, fit its rounds, search, measure and explain."""
