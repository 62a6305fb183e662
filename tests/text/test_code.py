import re

import pytest

from genx_metric.text.code import align_code, code_similarity, find_code, same_tokens
from tests.support import shared_rows

PROGRAMS = {
    "python": '''def spread(rows, cut=2):
    """Doc.

It's a line of prose at the margin.
    """
    kept = sorted(row.size // cut for row in rows if row)  # don't
    return f"{kept[-1] - kept[0]} wide", round(cut, ndigits=cut)''',
    "javascript": """function spread(rows, cut) {
  // don't
  const kept = rows.filter((row) => /['a]/.test(row.name)).map((row) => row.size / cut);
  return {cut: cut, text: `${kept.at(-1) - kept[0]} wide`};
}""",
    "typescript": """export function spread(rows: Row[], cut: number): number {
  let kept = 0; /* don't */
  for (const row of rows) kept += row?.size ?? cut;
  return kept;
}""",
    "java": """public static int spread(List<Row> rows, int cut) throws IOException {
    int kept = 0; // don't
    for (Row row : rows) { kept += row.size() / cut; }
    return kept > 'a' ? kept : -1;
}""",
    "c": """static int spread(struct item *rows, int cut)
{
    int kept = 0; /* don't */
    for (struct item *row = rows; row; row = row->next) kept += row->size >> cut;
    return kept;
}""",
    "sql": """SELECT row.name, COUNT(*) AS kept -- don't
FROM rows row
JOIN spread cut ON cut.id = row.id
WHERE row.size > 2 AND cut.name LIKE 'a%'
GROUP BY row.name;""",
}
each_program = pytest.mark.parametrize("language", PROGRAMS)


def tokens(text):
    return [(token.text, token.renamable) for block in find_code(text) for token in block.tokens]


@each_program
def test_code_has_the_same_tokens_wherever_it_stands(language):
    code = PROGRAMS[language]
    assert len(tokens(code)) > 25
    for text in (
        f"Here's one way.\n\n```{language}\n{code}\n```\nThat's all.",
        f"Sure:\n```\n{code}",
        f"```python\n{code}\n```",
        f"Write a function that finds the spread.\n{code}\nIt runs in linear time.",
        f"Fix this: {code}",
        code.replace("\n", "\r\n"),
        f"{code}<|endoftext|>",
    ):
        assert tokens(text) == tokens(code), text
        [block] = find_code(text)
        assert text[block.tokens[0].start : block.tokens[0].end] == code.split()[0]


@each_program
def test_code_that_is_cut_short_keeps_its_tokens(language):
    code = PROGRAMS[language]
    for end in range(2 * len(code) // 3, len(code), 7):
        start = tokens(code[:end])[:-2]
        assert start
        assert start == tokens(code)[: len(start)], code[:end]


@each_program
def test_renaming_leaves_the_windows_and_an_operator_changes_them(language):
    code = renamed = PROGRAMS[language]
    for old, new in {"spread": "gap", "rows": "xs", "kept": "max"}.items():
        renamed = re.sub(rf"\b{old}\b", new, renamed)
    [block], [copy] = find_code(code), find_code(renamed)
    [other] = find_code(code.replace(" = ", " != "))
    assert block.windows.tolist() == copy.windows.tolist() != other.windows.tolist()
    assert block.functions[-1] == (0, len(block.body))


def test_keys_attributes_and_built_ins_are_not_renamable():
    names = {text for text, renamable in tokens(PROGRAMS["python"]) if renamable}
    assert names == {"spread", "rows", "cut", "kept", "row"}


@pytest.mark.parametrize(
    "text",
    [
        "return a - b * 2 > n",
        "    total = 0\n    for x in xs:\n        total += x\n    return total",
        "select name from users where age > 30",
        "const twice = (x) => 2 * x;",
    ],
)
def test_fragments_are_code(text):
    assert [block.code for block in find_code(text)] == [text]
    assert find_code(text, "prose") == []


@pytest.mark.parametrize(
    "text",
    [
        "Select the best answer from the list.\nreturn to sender (by post) if it is late",
        "let x = 3\ny = f(x) + 2\nfor each of the cases in turn:\n  add them up",
        "import duties rose\nclass sizes: small\nSELECT ONE FROM BELOW AND WIN",
        "```text\nJust some words.\n```",
    ],
)
def test_prose_is_not_code_unless_declared(text):
    assert find_code(text) == []
    assert find_code(text, "code")


def test_public_prose_has_no_code():
    texts = [row["text"] for name in ("acl/test", "spam/test") for row in shared_rows(name)]
    texts += [row["answer"] for row in shared_rows("benchmarks/gsm8k")]
    assert not any(map(find_code, texts))


def test_an_unknown_text_type_is_refused():
    with pytest.raises(ValueError, match='"auto", "prose" or "code"'):
        find_code("x", "python")


@pytest.mark.parametrize("start", ["def f(x):\n ", "function f(x) {\n", "SELECT * FROM t WHERE "])
@pytest.mark.parametrize(
    "piece", ["/* ", '\\"', "\n", " ", "(", "a", "=/[", "`${", "f'{", "\ud800"]
)
def test_odd_input_gives_ordered_tokens(start, piece):
    text = start + piece * 3000
    [block] = find_code(text, "code")
    offsets = [offset for token in block.tokens for offset in (token.start, token.end)]
    assert offsets == sorted(offsets)
    assert offsets[-1] <= len(text)
    assert len(block.windows) <= len(block.body)


def test_operators_count_and_layout_does_not():
    assert not same_tokens("return a - b * 2 > n", "return a + b / 2 < n")
    assert not same_tokens("return (a + b) * 2", "return a + b * 2")
    assert not same_tokens("return a", "return A")
    assert not same_tokens("# one", "# two")
    assert same_tokens("f(a,'b')  # why", 'f(\n    a,\n    "b",\n)')


def test_alignment_marks_only_consistent_renaming():
    alignment = align_code("x = x + y * x", "a = a + b * b")
    matches = [token.match for token in alignment.tokens]
    assert matches == ["partial", "exact", "partial", "exact", "partial", "exact", "none"]
    assert [token.match for token in alignment.neighbor_tokens] == matches


def test_a_rewrite_is_more_similar_than_another_program():
    code = "def f(s):\n    return [w.upper() for w in s.split(',') if len(w) > 3]"
    rewrite = (
        "def g(t):\n    out = []\n    for p in t.split(','):\n        if len(p) > 3:\n"
        "            out.append(p.upper())\n    return out"
    )
    assert code_similarity(code, rewrite) > 0.6 > code_similarity(code, PROGRAMS["python"])
    assert code_similarity(code, "Only prose.") == 0


@pytest.mark.parametrize(
    ("code", "strings"),
    [
        ("fn cut<'a>(text: &'a str) -> &'a str {\n    trim(text, 'x', last)\n}", ['"x']),
        (
            "fn run() {\n    'outer: loop { if q == '\\'' { break 'outer; } last(\"it's\"); }\n}",
            ['"', '"its'],
        ),
        ("int rate = 1'000 * scale + 0xFF'FFu * last('a');", ['"a']),
        ("auto wait = 1'000ms + 2'500_km; last('a');", ['"a']),
        ("SELECT \"it's\", `o'clock`, [o'neil], 'a' FROM t WHERE last = 1", ['"a']),
        ("SELECT 'it\\'s' FROM t # don't\nWHERE last = 'b'", ['"its', '"b']),
        ("const a = () => <p>Don't go {last}</p>;", []),
        ("const a = b < 'a, b' && c('static x', u8'1', last);", ['"a, b', '"static x', '"1']),
    ],
)
def test_an_apostrophe_that_is_no_quote_starts_no_string(code, strings):
    [block] = find_code(code, "code")
    texts = [token.text for token in block.tokens]
    assert "last" in texts
    assert [text for text in texts if text[0] == '"' and (text[1:] or text in strings)] == strings


def test_lifetimes_may_be_renamed_and_digits_regrouped():
    def windows(code):
        return find_code(code, "code")[0].windows.tolist()

    code = "fn cut<'a>(text: &'a str, n: usize) -> &'a str { let k = n * 1'000; &text[k..] }"
    assert windows(code) == windows(
        code.replace("'a", "'b").replace("text", "s").replace("1'", "1")
    )
    assert windows(code) != windows(code.replace("*", "+"))
