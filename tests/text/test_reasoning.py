import pytest

from genx_metric.text.reasoning import drop_reasoning, has_reasoning

FINAL = "<|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nSix sevens.\n</think>\n\nIt is 42.", "It is 42."),
        ("<think>\n\n</think>\n\nIt is 42.", "It is 42."),
        ("<THINKING>a</Thinking>It is 42.", "It is 42."),
        ('<reasoning effort="low">a</reasoning> <answer>42</answer>', "42"),
        ("<thought>a</thought>One.<thought>b</thought>Two.", "One.\n\nTwo."),
        ("<thinking>a<reflection>b</reflection>c</thinking>42", "42"),
        ("The template opened it.\n</think>\nIt is 42.", "It is 42."),
        ("<think>Cut off in the mid", ""),
        ("One.\n<think>Cut off", "One."),
        ("[THINK]a[/THINK]42", "42"),
        ("◁think▷a◁/think▷42", "42"),
        ("<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>4<|end_of_solution|>", "4"),
        (f"<|channel|>analysis<|message|>a<|end|>{FINAL}42<|return|>", "42"),
        ("<|channel|>analysis<|message|>Cut off", ""),
        ("analysisWe need six sevens.assistantfinalIt is 42.", "It is 42."),
    ],
)
def test_reasoning_is_dropped(text, answer):
    assert has_reasoning(text)
    assert drop_reasoning(text) == answer
    assert not has_reasoning(answer)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " I think so. \n",
        "analysis of variance is a test.",
        "It writes between <think> and </think> tags.",
        "Close it with `</think>` first.",
        "vector<thought> ideas;",
        "<answer>42</answer>",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert drop_reasoning(text) == text
    assert not has_reasoning(text)
