import io
import zipfile

import pytest

from genx_metric.errors import InputError
from genx_metric.inputs import read_documents


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def save_zip(save):
    def save_zip(name, members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return save(name, buffer.getvalue())

    return save_zip


@pytest.fixture
def texts():
    return lambda source, **options: [doc.text for doc in read_documents(source, **options)]


@pytest.fixture
def pairs():
    return lambda source, **options: [(d.id, d.text) for d in read_documents(source, **options)]


@pytest.fixture
def refusal(texts):
    def refusal(source, **options):
        with pytest.raises(InputError) as caught:
            texts(source, **options)
        return str(caught.value)

    return refusal
