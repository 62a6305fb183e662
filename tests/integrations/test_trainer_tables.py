import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from genx_metric import GenxCallback, GenxWarning, analyze
from genx_metric.integrations.trainer.callback import TABLE_COLUMNS, most_copied
from tests.integrations import tiny
from tests.integrations.tiny import TEXTS, causal_trainer

pytestmark = pytest.mark.slow

HERD = " ".join(["goats"] * 12)
HOSTILE = "<script>alert(1)</script>\n\n| *A* ![x](x.png)"


def train(folder, report_to, **changes):
    """Both prompts get the same herd, which the corpus has."""
    settings = {"prompts": [HOSTILE, "B"], "generate_kwargs": {"max_new_tokens": 12}, **changes}
    genx = GenxCallback(corpus=[*TEXTS, HERD], encoder="tfidf", **settings)
    model = tiny.always_says(tiny.causal_model(), *tiny.tokenizer()(" goats")["input_ids"])
    causal_trainer(folder, [genx], model=model, report_to=report_to).train()


def events(folder):
    [path] = folder.rglob("events.out.*")
    return EventAccumulator(str(path)).Reload()


def test_tensorboard_gets_a_table_at_each_evaluation_with_text_as_text(tmp_path):
    train(tmp_path, "tensorboard", log_table=1)
    found = events(tmp_path)
    assert [event.value for event in found.Scalars("eval/memorized_rate")] == [1, 1]
    tables = found.Tensors("eval/most_copied/text_summary")
    assert [table.step for table in tables] == [2, 4]
    page = markdown_to_safe_html(tables[0].tensor_proto.string_val[0])
    assert (page.count("<tr>"), page.count(HERD)) == (2, 2)
    assert "&lt;script&gt;" in page and "| *A* ![x](x.png)" in page


def test_no_text_is_logged_unless_asked_for(tmp_path):
    train(tmp_path, "tensorboard")
    assert events(tmp_path).Scalars("eval/memorized_rate")
    assert b"goats" not in next(tmp_path.rglob("events.out.*")).read_bytes()


def test_wandb_gets_the_table_offline(tmp_path, monkeypatch):
    import wandb

    folders = {f"WANDB_{kind}DIR": str(tmp_path) for kind in ("", "CACHE_", "CONFIG_", "DATA_")}
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_CONSOLE": "off"}
    for name, value in (folders | offline).items():
        monkeypatch.setenv(name, value)
    quiet = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True)
    try:
        with wandb.init(mode="offline", dir=tmp_path, settings=quiet):
            train(tmp_path, "wandb", log_table=5, prefix="my_")
    finally:
        wandb.teardown()
    paths = {path.resolve() for path in tmp_path.rglob("my_most_copied*.table.json")}
    assert paths
    table = json.loads(paths.pop().read_text())
    assert table["columns"] == list(TABLE_COLUMNS)
    assert [row[2:] for row in table["data"]] == [
        ["verbatim", prompt, HERD, "8", HERD] for prompt in (HOSTILE, "B")
    ]


def test_a_table_without_a_logger_warns(tmp_path):
    with pytest.warns(GenxWarning, match="report_to"):
        train(tmp_path, "none", log_table=1)


def test_the_most_copied_come_first_and_secrets_are_masked():
    secret = "For the spare key, write to ida.berg@fjordpost.net before the ferry leaves at noon."
    generations = ["Nothing here was ever said.", "", secret]
    rows = most_copied(analyze(generations, [*TEXTS, secret], encoder="tfidf"), 5)
    assert [row[2] for row in rows][1:] == [""]
    assert rows[0][4] == rows[0][6] and rows[0][4].startswith("For the spare key")
    assert "ida.berg" not in str(rows)
