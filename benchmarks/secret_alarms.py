"""What passes for a secret in a real training mix: python -m benchmarks.secret_alarms

Each find is printed with the text around it, to be read and judged.
"""

import warnings
from collections import Counter

from genx_metric.inputs import read_documents
from genx_metric.text.secrets import find_secrets
from tests.support import shared_path


def main():
    warnings.simplefilter("ignore")
    kinds, row_count = Counter(), 0
    for file in sorted(shared_path("mix").iterdir()):
        for document in read_documents(file, turns="all"):
            row_count += 1
            for start, end, kind in find_secrets(document.text):
                kinds[kind] += 1
                print(file.name, kind, repr(document.text[max(0, start - 30) : end + 30]))
    print(f"{row_count:,} rows: {dict(kinds)}")


if __name__ == "__main__":
    main()
