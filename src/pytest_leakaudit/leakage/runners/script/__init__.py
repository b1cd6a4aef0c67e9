"""Run a script that loads and splits for itself: record it once, then replay it on other data.

In the child process, `hooks` hands the script's calls to the stand-ins in `loads`, `splits`,
`estimators`, `metrics` and `databases`, and `rewriting` hands its operators to `by_hand`. They note
each call in a `journal`, and `lineage` guesses which rows of the loaded `sources` it got. In the
caller, `recording` finds the `evaluations`, and `runner` turns trials into replays, whose `outputs`
the engine can compare.
"""
