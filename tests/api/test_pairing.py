"""References, prompts and inputs meet their predictions by id."""

import json

import pandas as pd
import pytest

from genx_metric import GenxWarning, InputError, analyze, compare, load
from genx_metric.api.reading import read_aligned_references, read_batch, read_predictions
from genx_metric.cli import main
from genx_metric.config.options import Options
from tests.support import made_up_texts

TEXTS = made_up_texts(6, 1)
ORDER = [3, 0, 5, 1, 2, 4]


def rows(column, order=range(6), id_column="id", name=int):
    return [{id_column: name(row), column: TEXTS[row]} for row in order]


def rouge(predictions, references, **options):
    return analyze(predictions, references=references, metrics=["rouge1"], **options)


@pytest.mark.parametrize("make", [list, iter, pd.DataFrame])
def test_the_same_ids_in_another_order_are_paired(make):
    report = analyze(
        rows("prediction"),
        references=make(rows("reference", ORDER, name=str)),
        inputs=make(rows("article", ORDER)),
        metrics=["bleu", "input_copied_fraction"],
    )
    assert report.scores == {"bleu": 1, "input_copied_fraction": 1} and not report.notes


def test_prompts_are_paired_too():
    predictions = [{"id": n, "text": f"{text} Then it ended."} for n, text in enumerate(TEXTS)]
    report = analyze(predictions, prompts=rows("prompt", ORDER), metrics=["empty_rate"])
    assert {document.text for document in report.documents} == {"Then it ended."}


def test_the_predictions_id_column_is_looked_for():
    predictions, references = rows("text", id_column="qid"), rows("gold", ORDER, "qid")
    assert rouge(predictions, references, prediction_id_column="qid").scores["rouge1"] == 1


def test_row_numbers_are_no_ids():
    shuffled = [TEXTS[row] for row in ORDER]
    for pair in ((shuffled, rows("gold", ORDER)), (rows("text", ORDER), shuffled)):
        assert rouge(*pair).scores["rouge1"] == 1


def test_other_ids_are_paired_by_position_with_a_warning():
    with pytest.warns(GenxWarning, match="paired by position: '0' with 'r0'"):
        report = rouge(rows("text"), rows("gold", name="r{}".format))
    assert report.scores["rouge1"] == 1 and len(report.notes) == 1


def test_the_module_pairs_given_and_added_rows():
    genx = load(metrics=["bleu"])
    assert genx.compute(predictions=rows("text"), references=rows("gold", ORDER))["bleu"] == 1
    genx.add_batch(predictions=rows("text"))
    assert genx.compute(references=rows("gold", ORDER))["bleu"] == 1


def test_rows_that_were_read_before_keep_their_ids():
    predictions = read_predictions(rows("text"), Options())
    assert rouge(predictions, read_aligned_references(rows("gold", ORDER), 6)).scores["rouge1"] == 1


def test_paired_models_are_tested_by_id():
    def estimate(order):
        short = [{"id": f"q{row}", "text": TEXTS[row][: 40 + 9 * row]} for row in order]
        models = {"a": rows("text", name="q{}".format), "b": short}
        models["a"] = [
            row | {"text": row["text"][: 30 + 9 * n]} for n, row in enumerate(models["a"])
        ]
        references = rows("gold", name="q{}".format)
        return compare(models, references=references, paired=True, metrics=["rouge1"]).estimates[1]

    assert estimate(ORDER).p_value == estimate(range(6)).p_value


def test_each_file_of_a_command_names_its_column_and_has_its_own_order(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    test = [row | {"body": row["highlights"], "text": "-"} for row in rows("highlights", ORDER)]
    pd.DataFrame(rows("prediction")).to_csv("out.csv", index=False)
    pd.DataFrame(test).to_parquet("test.parquet")
    pd.DataFrame({"gold": [f"Number {n}" for n in range(6)]}).to_csv("a#b.csv", index=False)
    line = "score out.csv --metrics bleu,input_copied_fraction --json --references a#b.csv"
    line += " --inputs test.parquet#body --references test.parquet#"

    assert main(f"{line}highlights".split()) == 0
    assert json.loads(capsys.readouterr().out)["scores"] == {"bleu": 1, "input_copied_fraction": 1}
    assert main(f"{line}summary".split()) == 2
    assert "--references FILE#COLUMN" in capsys.readouterr().err
    assert main(f"{line}highlights --csv test.parquet".split()) == 2


def test_a_file_may_end_in_blank_lines_that_no_prediction_needs(tmp_path):
    (file := tmp_path / "gold.txt").write_text("One two.\n\n\n \n")
    batch = read_batch(["Three.", "Four."], file, file, Options(), file)
    assert (batch.references, batch.prompts) == ([["One two."], [""]], ["One two.", ""])

    with pytest.raises(InputError, match="1 prediction and 2 rows"):
        read_batch(["Three."], ["One two.", ""], None, Options())
    with pytest.raises(InputError, match="predictions end in blank lines"):
        read_batch(file, ["One two."], None, Options())
