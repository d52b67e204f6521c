"""Settings, plans, run records and runners. Internal: a study is driven by `params.yaml` and the commands."""
