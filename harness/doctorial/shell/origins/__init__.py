"""Finds secrets by where they come from: in a page's text, and by having its shells tell them as they run."""
