def test_a_failure_quotes_the_start_of_a_very_long_line_and_what_came_before(site):
    site.step("""echo Starting; echo "Unknown key. Choose from: $(seq -s, 30000)"; false""")
    before, error = site.run().failures[0]["output"]
    assert before == "Starting"
    assert error.startswith("Unknown key. Choose from: 1,2,3,") and error.endswith(" ...")
