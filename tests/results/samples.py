"""Real reports on model-written texts, with chosen findings put in for views to display."""

from dataclasses import replace

from genx_metric import Secret
from tests.explorer.samples import BREAD, score

KEY = "sk-test-4hT7mQ2zW9cK"
LEAK = f"The key is {KEY} for now, so write to mira.holt@acme.io or call 415-555-0132 today."


def changed(report, **changes):
    """A report of one prediction, with some of its findings changed."""
    [document] = report.documents
    return replace(report, documents=(replace(document, **changes),))


def leaky_report():
    """The prompt holds the key's first half, and the prediction has another address."""
    cut = LEAK.index("mQ2")
    text = LEAK[cut:].replace("mira.holt", "tom.vale")
    report = score([text], {"id": ["memo", "bread"], "text": [LEAK, BREAD[0]]})
    source = replace(
        report.sources[0], prediction_count=1, duplicate_count=5, duplicate_ids=tuple("vwxyz")
    )
    return changed(
        replace(report, sources={**report.sources, 0: source}),
        prompt=LEAK[:cut],
        memorized=True,
        kind="secret",
        copy_score=0.9,
        reason=f"It shares {KEY}, mira.holt@acme.io and 0132 with its source.",
        source_id="memo",
        source_rows=(0,),
        source_field="answer",
        secrets=(Secret("key", 0, text.index(" "), 0, "memo", KEY),),
    )


def renamed_report():
    """A line of code whose names are changed, and which starts with tokens of its own."""
    code = "else: return size * 2 + gap;"
    report = score([code], ["return width * 2 + margin;", BREAD[0]], text_type="prose")
    [sentence] = report.documents[0].sentences
    neighbors = tuple(replace(neighbor, _rule="code") for neighbor in sentence.neighbors)
    return changed(
        report,
        memorized=True,
        kind="edited",
        source_id=0,
        source_rows=(0,),
        sentences=(replace(sentence, neighbors=neighbors),),
        code=((0, len(code)),),
        renamings=(("width", "size"), ("margin", "gap")),
    )
