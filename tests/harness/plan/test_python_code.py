"""What a plan makes of Python code: its blanks, and the names that tie blocks together."""

import pytest

from doctorial.plan.python_blanks import find_python_blanks
from doctorial.plan.python_names import names_in


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ('load("gs://<your-bucket>/a", steps=<STEPS>)', ["<your-bucket>", "<STEPS>"]),
        ("cache('YOUR_CACHE_PATH')", ["YOUR_CACHE_PATH"]),
        ('f"gs://<BUCKET>/{your_name}"', ["<BUCKET>"]),
        ('url = "gs://{bucket}/a".format(bucket=b)', []),
        ("model = your_model(rows[your_index])  # <YOUR_MODEL>", []),
        ("if a <LIMIT> b: pass", []),
        ('stop = ["<EOS>", "<image>", "<answer></answer>"]', []),
        ('"""Run it with <your token>."""', []),
    ],
)
def test_the_blanks_that_need_a_value(code, needed):
    assert [code[one.start : one.end] for one in find_python_blanks(code) if not one.is_optional] == needed


@pytest.mark.parametrize(
    ("code", "bound", "needed"),
    [
        ("for i in steps:\n    state = update(state, i)", "i state", "state steps update"),
        ("total += 1", "total", "total"),
        ("import a.b, c as d\nfrom e import f\na(d, f)", "a d f", ""),
        ("def f(x, y=default):\n    z = x\n    return f(z + rate)", "f", "default rate"),
        ("class A(Base):\n    size = 1", "A", "Base"),
        ("squares = [n * n for n in numbers]", "squares", "numbers"),
        ("with opened() as file:\n    file.read()", "file", "opened"),
        ("x = = 1", "*", "*"),
    ],
)
def test_the_names_that_code_leaves_and_needs(code, bound, needed):
    names = names_in(code)
    assert (names.bound, names.needed) == (set(bound.split()), set(needed.split()))
