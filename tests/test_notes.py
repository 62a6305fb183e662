import copy
import pickle
import warnings

import pytest

from genx_metric import GenxWarning
from genx_metric._utils.notes import Note, collecting_notes, note, warning_mode

UNREAD = Note("Half was skipped.", "unread", "Give the rest.")
RUN = Note("The cache is full.", "run")


@pytest.mark.parametrize("again", [copy.deepcopy, lambda n: pickle.loads(pickle.dumps(n))])
def test_a_copied_note_keeps_its_kind_and_parts(again):
    found = again(UNREAD)
    assert found == "Half was skipped. Give the rest."
    assert (found.kind, found.finding, found.advice) == ("unread", UNREAD.finding, UNREAD.advice)


def test_a_note_warns_once_at_the_caller_and_only_one_on_the_run_is_not_kept():
    with collecting_notes() as notes, pytest.warns(GenxWarning) as caught:
        for found in (UNREAD, UNREAD, RUN):
            note(found)
    assert notes == [UNREAD]
    assert [(str(w.message), w.filename) for w in caught] == [(UNREAD, __file__), (RUN, __file__)]


def test_only_run_keeps_the_results_notes_without_a_warning():
    with collecting_notes() as notes, warning_mode("only_run"), pytest.warns(GenxWarning) as caught:
        note(UNREAD)
        note(RUN)
    assert notes == [UNREAD]
    assert [str(w.message) for w in caught] == [RUN]


def test_never_raise_logs_what_a_filter_would_raise(caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with warning_mode("never_raise"):
            note(UNREAD)
        with pytest.raises(GenxWarning):
            note(UNREAD)
    assert caplog.messages == [UNREAD]
