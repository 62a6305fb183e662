"""A reason is a value inside detection, and a plain string in every result."""

from string import Formatter

import pytest

from genx_metric import analyze, decontaminate
from genx_metric.detection.reasons import CopiedShare, ReasonKind, Renamings, TextReason

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

# Model-written.
TEXT = "Marisol bakes 48 almond biscuits every Thursday for the harbour market, and sells them all."
OTHER = "The boats came in at noon, and the gulls followed them."


@pytest.mark.parametrize("subject", ReasonKind.__subclasses__())
def test_every_kind_has_its_own_wording_and_named_fields(subject):
    assert len(subject) == len(subject.__members__)
    for kind in subject:
        names = [name for _, name, _, _ in Formatter().parse(kind.value) if name is not None]
        assert all(name.isidentifier() for name in names)


def test_fields_are_worded_with_the_reason_and_are_never_taken_for_templates():
    reason = TextReason.TOO_FEW_WORDS(share=CopiedShare(0.25, "code"))
    assert str(reason).startswith("25% of its words outside code match the corpus")
    pairs = [("{a}", "b"), ("c", "d"), ("e", "f"), ("g", "h")]
    reason = TextReason.RENAMED_CODE(tokens=58, renamings=Renamings(pairs))
    assert str(reason).endswith("renaming {a} to b, c to d, e to f and 1 more.")


def test_results_hold_plain_strings():
    [document] = analyze([TEXT], [TEXT, OTHER], encoder="tfidf", cache=False).documents
    [leak] = decontaminate([TEXT, OTHER], {"quiz": [TEXT]}, rephrased=False, cache=False).leaks
    assert {type(own.reason) for own in (document, *document.sentences, leak)} == {str}
