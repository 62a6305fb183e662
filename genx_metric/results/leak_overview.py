from genx_metric.results.overview import Overview  # forward
from genx_metric.results.screening import Screening, _contamination_overview  # forward


def leak_overview(found: Screening) -> Overview:  # forward
    return _contamination_overview(found).for_page()  # forward
