"""The differential test.

`generator` makes up a program, a `side` runs it on one ensemble, `normaliser` turns what came back
into lines, `tester` compares two sides' lines after each step, and `shrink` cuts a mismatch down.
"""
