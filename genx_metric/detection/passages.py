from genx_metric.text.words import stem as stem  # forward
