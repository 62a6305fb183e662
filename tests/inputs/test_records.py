import json
import pickle

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest

from genx_metric.inputs import Field, Limits, Unread, read_documents, read_references
from genx_metric.text.sentences import split_text
from tests.support import shared_path, shared_rows

Q, A, B = "How many eggs does she sell", "She sells nine", "She sells none"
USER, ASSISTANT = {"role": "user", "content": Q}, {"role": "assistant", "content": A}
SYSTEM = {"role": "system", "content": "Be brief and kind at all times."}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "ask", "arguments": json.dumps({"q": Q, "n": 3})},
}
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}


def parts(source, **options):
    [document] = read_documents(source, **{"turns": "all", "extent": "record", **options})
    assert document.text == "\n\n".join(document.text[f.start : f.end] for f in document.fields)
    return [(f.name, f.role, document.text[f.start : f.end]) for f in document.fields]


def unread_of(source, **options):
    unread = Unread()
    list(read_documents(source, unread=unread, **options))
    return unread


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [SYSTEM, USER, ASSISTANT], "source": "the web"},
        [USER, ASSISTANT],
        {"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": A}]},
        {
            "contents": [
                {"role": "user", "parts": [{"text": Q}]},
                {"role": "model", "parts": [{"text": A}]},
            ]
        },
        {"output": A, "input": "", "instruction": Q, "index": 3},
        {"prompt": Q, "completion": A, "prompt_id": "a b c d e"},
        {"prompt": [USER], "completion": [ASSISTANT]},
        {
            "prompt": Q,
            "chosen": [USER, ASSISTANT],
            "messages": [USER, ASSISTANT],
            "score_chosen": 8,
        },
        {"conversations": [{"from": "human", "value": Q}], "chosen": {"from": "gpt", "value": A}},
        {"problem": Q, "solution": A, "level": "Level 5", "type": "Counting and Probability"},
        {"system_prompt": SYSTEM["content"], "question": Q, "response": A},
        {"Question Text": Q, "correctAnswer": A, "url": "https://example.org/a"},
        {"question": Q, "answers": {"text": [A], "answer_start": [4]}, "title": "Egg_sales"},
        {"text": Q, "code": A, "task_id": 1},
        {"source": Q, "target": A},
        {"inputs": Q, "targets": A, "task": "qa"},
        {"user": Q, "assistant": A},
        {"riddle": Q, "output": A, "site": "web"},
        {"custom_id": "r1", "body": {"model": "m", "messages": [USER, ASSISTANT]}},
        {"data": json.dumps({"question": Q, "answer": A}), "split": "train"},
        {"messages": None, "text": None, "instruction": Q, "output": A},
    ],
)
def test_a_whole_record_has_both_sides_and_no_metadata(row, texts):
    assert [part[1:] for part in parts([row])] == [("prompt", Q), ("answer", A)]
    assert texts([row], turns="user") == [Q]
    assert not unread_of([row], turns="all")
    assert unread_of([row], turns="user")


@pytest.mark.parametrize(
    "options",
    [
        {"choices": ["9", "ten"], "answer": 0},
        {"choices": [9, "ten"], "answer": "A"},
        {"choices": {"text": ["9", "ten"], "label": ["A", "B"]}, "answerKey": "A"},
        {"choices": [{"text": "9", "label": "A"}, {"text": "ten", "label": "B"}]},
        {"options": {"A": "9", "B": "ten"}, "answer_idx": "A"},
        {"mc1_targets": {"choices": ["9", "ten"], "labels": [1, 0]}},
        {"choices": "['9' 'ten']", "answer": "0"},
        {"B": "ten", "A": "9", "answer": "A"},
        {"option1": "9", "option2": "ten", "label": 1},
    ],
)
def test_options_are_joined_without_their_labels(options):
    first, *rest = parts([{**options, "question": Q}])
    assert first == ("question", "prompt", Q)
    assert {role for _, role, _ in rest} == {"options"}
    assert "\n\n".join(text for *_, text in rest) == "9\n\nten"


@pytest.mark.parametrize(
    "row",
    [
        [CALLING],
        [{"role": "assistant", "tool_calls": [CALL]}],
        [{"role": "assistant", "content": "", "function_call": CALL["function"]}],
        [
            {
                "from": "function_call",
                "value": json.dumps({"name": "ask", "arguments": {"q": Q, "n": 3}}),
            }
        ],
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": "t", "name": "ask", "input": {"q": Q, "n": 3}}
                ],
            }
        ],
        [{"role": "model", "parts": [{"functionCall": {"name": "ask", "args": {"q": Q, "n": 3}}}]}],
        [SYSTEM, {"type": "function_call", "call_id": "c", **CALL["function"]}],
        {"tool_calls": [CALL]},
    ],
)
def test_a_tool_call_gives_its_name_and_values(row, texts):
    assert texts([row], turns="all", role="test") == [f"ask\n\n{Q}\n\n3"]


def test_an_items_numbered_wrong_answers_are_options_with_the_right_one():
    item = {"Incorrect Answer 1": B, "Correct Answer": A, "Question": Q, "Explanation": "So."}
    assert [part[1:] for part in parts([item], role="test")] == [
        ("prompt", Q),
        ("options", A),
        ("options", B),
        ("answer", "So."),
    ]


def test_fields_name_each_turn_and_what_it_holds():
    result = {
        "type": "tool_result",
        "tool_use_id": "t",
        "content": [{"type": "text", "text": "nine"}],
    }
    thinking = {"type": "thinking", "thinking": "Count", "signature": "abc"}
    turns = [
        SYSTEM,
        {
            "role": "user",
            "content": [
                {"type": "image_url", "image_url": {"url": "x"}},
                {"type": "text", "text": Q},
            ],
        },
        {"role": "assistant", "content": [thinking, {"type": "text", "text": B}]},
        {"role": "user", "content": [result]},
        {"role": "tool", "tool_call_id": "c1", "content": '{"type": "egg", "n": 9}'},
        {**ASSISTANT, "reasoning_content": "Recount"},
        {"role": "narrator", "content": "The end"},
    ]
    assert parts([{"messages": turns}]) == [
        ("messages[1] (user)", "prompt", Q),
        ("messages[2] (reasoning)", "answer", "Count"),
        ("messages[2] (assistant)", "answer", B),
        ("messages[3] (tool result)", "answer", "nine"),
        ("messages[4] (tool result)", "answer", "egg\n\n9"),
        ("messages[5] (reasoning)", "answer", "Recount"),
        ("messages[5] (assistant)", "answer", A),
        ("messages[6] (other)", "prompt", "The end"),
    ]


def test_preference_pairs_give_the_prompt_once_and_both_answers(texts, save):
    row = {"chosen": [USER, ASSISTANT], "rejected": [USER, {**ASSISTANT, "content": B}]}
    table = save("pairs.csv", pd.DataFrame([row]).to_csv(index=False))
    assert texts([row], turns="all") == texts(table, turns="all") == [f"{Q}\n\n{A}\n\n{B}"]
    assert texts([{"prompt": Q, "chosen": A, "rejected": B}]) == [f"{A}\n\n{B}"]


def test_no_sentence_spans_two_fields_and_fields_can_be_stored():
    [document] = read_documents([{"question": "who is it", "answer": "it is me"}], turns="all")
    spans = [segment[:2] for segment in split_text(document.text).segments]
    assert spans == [(field.start, field.end) for field in document.fields]
    assert pickle.loads(pickle.dumps(document)).fields == document.fields
    assert tuple(Field(*f) for f in json.loads(json.dumps(document.fields))) == document.fields


@pytest.mark.parametrize("turns", ["all", "user", "assistant"])
def test_a_plain_corpus_is_its_text_and_other_prose_is_reported(turns, refusal):
    options = {"turns": turns, "role": "baseline"}
    row = {"text": Q, "url": "https://example.org", "source": "a b c d", "year": 2020, "user": "jo"}
    [document] = read_documents([row], **options)
    assert (document.text, document.fields) == (Q, ())
    assert not unread_of([row], **options)
    unread = unread_of([row, {**row, "rewrite": "What number of eggs is sold"}], **options)
    assert unread.columns == {"rewrite": 1}
    assert "'rewrite' (1 of 2 rows). Use column=" in unread.note("the corpus")
    assert "None" in refusal([{**row, "text": None}], turns=turns, role="predictions")


def test_a_record_without_text_is_refused_and_a_blank_one_is_not(texts, refusal):
    assert "row 0: there is no text" in refusal([{"prompt": 1, "output": 2}], turns="all")
    assert "bytes" in refusal([{"prompt": b"x", "output": A}], turns="all")
    assert "user's" in refusal([{"chosen": A, "rejected": B}], turns="user")
    assert "token ids" in refusal({"input_ids": [[1, 2]]}, turns="all")
    assert "limit" in refusal(
        [{"prompt": Q, "output": A}], turns="all", limits=Limits(document_chars=30)
    )
    assert "Use 'all'" in refusal([Q], turns="both")
    assert texts([{"prompt": "", "output": ""}, {"de": "Ja", "en": "Yes"}], turns="all") == [
        "",
        "Ja\n\nYes",
    ]


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (["question", "choices"], f"{Q}\n\nx\n\ny"),
        ("choices, question", f"x\n\ny\n\n{Q}"),
        ("question,answer", f"{Q}\n\n1"),
        ("choices", "x\n\ny"),
        ("choices.text", "x\n\ny"),
        ("doc.text", A),
        ("Doc.a.b", B),
        ("stored.text", B),
        ("turns.content", f"{Q}\n\n{A}"),
        ("turns.-1.content", A),
        ("a,b", "comma"),
        ("a,b,a", "comma\n\nletter"),
        ("doc.title", "dot"),
    ],
)
def test_columns_are_lists_and_paths_unless_one_has_that_name(column, text, save, pairs):
    row = {
        "question": Q,
        "choices": {"text": ["x", "y"], "label": ["A", "B"]},
        "answer": 1,
        "doc": {"text": A, "title": "inner", "a.b": B, "key": 7},
        "stored": json.dumps({"text": B}),
        "turns": [USER, ASSISTANT],
        "a": "letter",
        "a,b": "comma",
        "doc.title": "dot",
    }
    frame = pd.DataFrame([row])
    files = [save("a.parquet", frame.to_parquet()), save("a.csv", frame.to_csv(index=False))]
    for source in [[row], frame, datasets.Dataset.from_list([row]), *files]:
        assert pairs(source, column=column, id_column="doc.key") == [(7, text)]


def test_one_list_of_sentences_stays_split():
    for row, column in [({"s": [Q, A]}, ["s"]), ({"doc": {"s": [Q, A]}}, "doc.s")]:
        assert next(read_documents([row], column=column, turns="all")).sentences == (Q, A)


def test_a_row_may_lack_a_named_column_but_not_every_row(texts, refusal):
    rows = [{"instruction": Q}, {"instruction": Q, "input": A}]
    assert texts(rows, column="instruction,input") == [Q, f"{Q}\n\n{A}"]
    assert "no row has 'inptu'" in refusal(rows, column="instruction,inptu")
    assert "'inptu'" in refusal(pd.DataFrame(rows), column="instruction,inptu")
    assert "'doc.txt'" in refusal([{"a": Q, "doc": {"text": A}}], column="a,doc.txt")
    assert "keys in 'doc' are 'text'" in refusal([{"doc": {"text": A}}], column="doc.txt")
    assert "empty" in refusal(rows, column=[])


def test_what_was_left_unread_is_counted_worded_and_stored():
    rows = [
        {"messages": [SYSTEM, USER, CALLING, ASSISTANT]},
        {"messages": [ASSISTANT], "context": B},
    ]
    unread = unread_of(rows)
    assert unread == Unread(2, {"user": 1, "tool call": 1, "system": 1}, {"context": 1})
    assert unread.note("the corpus", all_turns="--turns all") == (
        "Part of the corpus was not read: system prompts or tool definitions (1 of 2 rows), "
        "tool calls (1 of 2 rows), user turns (1 of 2 rows), "
        "the column 'context' (1 of 2 rows). Use --turns all to read it."
    )
    assert unread.note("the corpus").kind == "unread"


def test_what_a_model_was_given_holds_a_chats_history_and_never_its_answer(texts):
    roles = ["system", "user", "assistant", "user", "tool", "assistant"]
    rows = [[{"role": role, "content": str(n)} for n, role in enumerate(roles)]]
    for source in (rows, [{"messages": rows[0]}]):
        assert texts(source, role="prompts")[0].split() == list("0123")
        assert texts(source, role="inputs")[0].split() == list("01234")


def test_a_test_items_system_prompt_is_noted_as_unread_and_the_remedy_reads_it(texts):
    chat = [{"messages": [{"role": "system", "content": Q}, ASSISTANT]}]
    columns = [{"system": Q, "output": A}]
    for rows, column in ((chat, "messages.content"), (columns, "system,output")):
        note = unread_of(rows, turns="all", role="test").note("the corpus")
        assert "not read: system prompts or tool definitions (1 of 1 rows). Use column=" in note
        assert texts(rows, turns="all", role="test", column=column) == [f"{Q}\n\n{A}"]
        assert not unread_of(rows, turns="all", role="test", column=column)


def test_prose_beside_a_named_path_or_in_metadata_is_reported():
    frame = pd.DataFrame(
        [{"doc": {"text": Q, "answer": "She sells nine eggs"}, "meta": {"was": f"{B} " * 5}}]
    )
    assert unread_of(frame, column="doc.text", turns="all").columns == {"doc": 1, "meta": 1}


@pytest.mark.parametrize("position", [0, 1, 1500])
@pytest.mark.parametrize(
    "odd", [{"id": 0, "prompt": "Write."}, {"id": 0, "text": "Write."}, {"prediction": A}]
)
def test_one_row_with_other_columns_is_an_error_wherever_it_is(odd, position, save, refusal):
    rows = [{"id": 1, "prompt": "Write.", "text": "Write.", "prediction": A}] * 1500
    rows.insert(position, odd)
    message = refusal(save("a.jsonl", jsonl(rows)), role="predictions")
    assert f"line {max(position + 1, 2)}:" in message


def test_references_are_not_chosen_from_the_first_row_alone():
    assert read_references([{"ref1": A}, {"ref1": A, "ref2": B}]) == [[A], [A, B]]
    with pytest.raises(ValueError, match="row 1"):
        read_references([{"text": Q}, {"text": Q, "reference": A}])


@pytest.mark.parametrize("turns", ["all", "assistant"])
@pytest.mark.parametrize(
    "chat",
    [[USER, CALLING, ASSISTANT], [USER, {**ASSISTANT, "content": [{"type": "text", "text": A}]}]],
    ids=["other keys", "other types"],
)
def test_turns_saved_as_json_strings_equal_json_lines(chat, turns, save, tmp_path, texts):
    if not hasattr(datasets, "Json"):
        pytest.skip("this version of datasets has no Json feature")
    rows = [{"messages": chat}]
    dataset = datasets.Dataset.from_list(rows, on_mixed_types="use_json")
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "saved")
    sources = [
        dataset,
        dataset.to_iterable_dataset(),
        tmp_path / "saved",
        pq.read_table(tmp_path / "a.parquet"),
        tmp_path / "a.parquet",
    ]
    if CALLING in chat:
        sources.append(pd.read_parquet(tmp_path / "a.parquet"))
    for source in sources:
        assert texts(source, turns=turns) == texts(save("a.jsonl", jsonl(rows)), turns=turns)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("benchmarks/gsm8k", lambda row: [row["question"], row["answer"]]),
        ("benchmarks/mmlu", lambda row: [row["question"], *row["choices"]]),
        ("benchmarks/humaneval", lambda row: [row["text"]]),
        ("tuning/alpaca_7b_outputs", lambda row: [row["instruction"], row["output"]]),
        ("tuning/dialogues", lambda row: [turn["content"] for turn in row["messages"]]),
    ],
)
def test_real_records_are_read_whole(name, pieces, texts):
    unread = Unread()
    found = texts(shared_path(f"{name}.jsonl.gz"), turns="all", decode=False, unread=unread)
    assert found == ["\n\n".join(filter(None, pieces(row))) for row in shared_rows(name)]
    assert not unread


@pytest.mark.parametrize("text", ["[1, 2]", "[]", '{"a1": 2}', "['x', 'y']", '{"text": "x"'])
@pytest.mark.parametrize("name", ["text", "output", "snippet", "A"])
def test_text_that_looks_like_a_list_stays_text(name, text, texts):
    assert texts([{name: text}], turns="all") == [text]
    assert texts([{"question": Q, name: text}], column=["question", name]) == [f"{Q}\n\n{text}"]


def test_a_whole_record_is_not_read_from_a_doubtful_header(save, refusal):
    headerless = save("a.csv", "That is the question,It has an answer\nOne more,And its own\n")
    assert "header row" in refusal(headerless, turns="all")
    twins = pd.DataFrame([[Q, B, A]], columns=["prompt", "prompt", "output"])
    assert "2 columns are named 'prompt'" in refusal(twins, turns="all")


def test_a_later_shard_with_a_better_column_is_an_error(save, tmp_path, refusal):
    save("0.parquet", pd.DataFrame([{"text": Q, "n": 1}]).to_parquet())
    save("1.parquet", pd.DataFrame([{"text": Q, "prediction": A}]).to_parquet())
    assert "1.parquet, row 0" in refusal(tmp_path, role="predictions")
