"""What a site shows of runs: marks, output, curves and the form for values. It knows nothing of mkdocs."""
