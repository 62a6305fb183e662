import gzip

import pytest

from genx_metric.errors import InputError
from genx_metric.reference.wordnet import TABLE_NAME
from scripts.derive_wordnet import NOTICE_NAME, derive
from tests.reference.peers import WORDNET
from tests.support import ROOT, require


@pytest.mark.slow
def test_the_shipped_table_and_notice_are_what_the_script_derives(tmp_path):
    require(WORDNET.exists(), "Debian's wordnet-base is not installed")
    derive(WORDNET, tmp_path)
    folders = (ROOT / "genx_metric" / "reference" / "data", tmp_path)
    assert len({gzip.decompress((folder / TABLE_NAME).read_bytes()) for folder in folders}) == 1
    (notice,) = {(folder / NOTICE_NAME).read_text() for folder in folders}
    assert "Copyright 2006 by Princeton University" in notice


def test_another_version_of_wordnet_is_refused(tmp_path):
    (tmp_path / "data.adv").write_text("  1 WordNet 3.1\n")
    with pytest.raises(InputError, match=r"not WordNet 3\.0"):
        derive(tmp_path, tmp_path)
