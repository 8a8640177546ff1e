"""Follows a program's source from its start to where it parses its command line. Nothing is run.

What is not understood has the value `ANY`. Whatever reaches code that is not followed is `lost`, since that code may
change it, and a parser that is lost accepts anything.
"""
