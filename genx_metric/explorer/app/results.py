from genx_metric.explorer.app.jobs import Result  # noqa: F401  # forward
