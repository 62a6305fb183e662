from genx_metric.reference.bleu import bleu_script_note  # noqa: F401  # forward
