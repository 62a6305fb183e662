"""Model-written rows, of which GenX is sure or in doubt against the demo's benchmark.

That holds with `encoder="tfidf"`.
"""

import json

from genx_metric import demo

ITEMS = [json.loads(line) for line in demo.BENCHMARK.read_text("utf-8").splitlines()]

COPY = "Try this. " + ITEMS[0]["question"]
VARIANT = ITEMS[2]["question"].replace("45", "36").replace("900", "540")
SURE = [COPY, VARIANT]
NEAR_MISS = (
    "A kitchen measures 4 metres by 250 centimetres. How many tiles of 50 centimetres are needed?"
)
DOUBTFUL = [
    "A ferry makes 7 crossings a day with room for 48 bicycles. How many can it carry in a week?",
    NEAR_MISS,
    "Two printers print 22 and 18 pages a minute. How long for 1,000 pages?",
    "A choir of 45 singers rents a coach for 900 euros. What does each pay?",
    "Two cousins have 91 stamps in all. The elder owns six times the younger's. Find the younger's "
    "share.",
]
GERMAN = "Zwei Vettern haben zusammen 91 Briefmarken, der ältere sechsmal so viele. Und der andere?"
"""A translation of the last item, which is no candidate."""
