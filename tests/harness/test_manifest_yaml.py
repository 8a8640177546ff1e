"""kubectl's dialect of YAML. The values and the messages are those that kubectl 1.34 gives."""

import pytest

from doctorial.manifest_yaml import NotRead, NotYaml, read_documents, to_yaml


def values(text):
    return [node.value for node in read_documents(text)]


SCALARS = {
    **{"y": True, "On": True, "NO": False, "oFF": "oFF", "~": None, "'no'": "no", "!!str 1": "1"},
    **{"010": 8, "0o17": 15, "08": 8, "0x1F": 31, "1_000": 1000, "1e3": 1000, "1.0": 1, "1.10": 1.1, ".5": 0.5},
    **{text: text for text in ("1:30", "2024-01-01", "2024-01-01T00:00:00Z", "2x2x2", "1e400", "=")},
}


def test_scalars_have_the_types_that_kubectl_gives_them():
    for text, value in SCALARS.items():
        assert [(found, type(found)) for found in values(f"a: {text}")[0].values()] == [(value, type(value))], text


def test_of_two_values_for_a_key_the_later_wins_even_if_a_merge_brings_it():
    text = "d: 1\nd: 2\nbase: &b {a: 1}\nfirst: {a: 5, <<: *b}\nlast: {<<: *b, a: 5}\n1: x\non: x"
    assert values(text) == [{"d": 2, "base": {"a": 1}, "first": {"a": 1}, "last": {"a": 5}, "1": "x", "true": "x"}]


def test_each_value_knows_its_line_across_documents_of_yaml_and_json():
    _, second = read_documents("# one\n---\na: 1\n--- # two\n\nb:\n  - c: 1\n    d: 2\n---\n")
    assert [second.line_of(path) for path in ([], ["b", 0, "d"], ["b", 0, "absent"])] == [6, 8, 7]
    first, second = read_documents('{"a": "\\ud83d\\ude00"}\n{\n\t"b": 1,\n\t"c": 2}')
    assert (first.value, second.line_of(["c"])) == ({"a": "😀"}, 4)
    assert values("{a: 1}") == [{"a": 1}]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("a: 1\n---\nb: 1\nc: d: e\n", 4, "yaml: line 2: mapping values are not allowed in this context"),
        ("a: 1\nb: [1\n\n\n", 2, "did not find expected ',' or ']'"),
        ("a: 1\nb: 'x\nc: 1\n", 2, "found unexpected end of stream"),
        ("a:\n\tb: 1\n", 2, "yaml: line 2: found character that cannot start any token"),
        ("a: 1\nb: *x\n", 2, "unknown anchor 'x' referenced"),
        ("a: 1\nb: {{ name }}\n", 2, "invalid map key"),
        ("é: 1\nb: \x01\n", 2, "control characters are not allowed"),
        ("a: 1\n--- b\n", 2, "invalid Yaml document separator: b"),
        ("a: .inf\n", 1, "unsupported value"),
        (BOMB, 6, "document contains excessive aliasing"),
    ],
)
def test_a_fault_has_kubectls_words_and_the_files_line(text, line, says):
    with pytest.raises(NotYaml) as caught:
        values(text)
    assert caught.value.line == line and says in caught.value.problem


CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "text", ["[" * 50 + "]" * 50, '{"a":' * 50 + "1" + "}" * 50, CHAIN, "a: !!binary aGk="], ids=range(4)
)
def test_what_passes_a_limit_of_ours_is_a_gap(text):
    with pytest.raises(NotRead):
        values(text)


def test_what_is_written_is_read_back_the_same():
    whole = {"texts": [*SCALARS, "", " a", "a\nb\n", "é"], "values": list(SCALARS.values())}
    assert values(to_yaml(whole)) == [whole]
    assert to_yaml({"b": ["y"], "a": "x\ny\n"}) == 'a: |\n  x\n  y\nb:\n- "y"'
