def test_a_failure_quotes_the_start_of_a_very_long_line_and_what_came_before(site):
    site.step("""echo Starting; echo "Unknown key. Choose from: $(seq -s, 30000)"; false""")
    before, error = site.run().failures[0]["output"]
    assert before == "Starting"
    assert error.startswith("Unknown key. Choose from: 1,2,3,") and error.endswith(" ...")


def test_exceptions_that_python_ignores_as_it_ends_do_not_push_the_error_out(site):
    program = "kept = [type('Log', (), {'__del__': lambda self: 1 / 0})() for _ in range(9)]; raise OSError('cause')"
    site.step(f'python3 -c "{program}"')
    output = site.run().failures[0]["output"]
    assert output[-1] == "OSError: cause"
