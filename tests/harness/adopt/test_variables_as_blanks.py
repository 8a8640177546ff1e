"""A reference page may write a variable where another writes <NAME>. A page with settings has forgotten it."""

import pytest

from tests.harness.adopt.test_settings import adopt, block, keys


@pytest.mark.parametrize(
    ("commands", "is_given"),
    [
        ("ls ${OUTPUT?}", True),
        ("export FLAGS=-v\nls out=${OUTPUT}", True),
        ("ls $OUTPUT", False),
        ("export STEPS=1\nls ${STEPS?} ${OUTPUT?}", False),
        ("export OUTPUTS=1\nls ${OUTPUT?}", False),
        ("ls ${OUTPUT?}\nexport OUTPUT=1", False),
    ],
)
def test_a_variable_is_a_blank_only_on_a_page_without_settings(site, commands, is_given):
    assert keys(adopt(site, block(commands))).get("vars") == ({"OUTPUT": {}} if is_given else None)
