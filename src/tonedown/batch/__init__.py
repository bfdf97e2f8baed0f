"""Run a verb over a whole archive, as a job that can be stopped and resumed."""
