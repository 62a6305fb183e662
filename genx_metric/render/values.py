from genx_metric.render.packing import safe_numbers as safe_numbers  # forward
