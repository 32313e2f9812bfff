"""Where in a tokenizer a difference arises."""

from enum import StrEnum


class Stage(StrEnum):
    SPECIAL = "special"
    NORMALIZE = "normalize"
    SPLIT = "split"
    MERGE = "merge"
    DECODE = "decode"
    STREAM = "stream"
    OFFSETS = "offsets"
    LOST_TEXT = "lost-text"
    STATE = "state"  # the answer depends on what was asked before, or on how it was asked
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNKNOWN = "unknown"  # no stage predicted the subject's answers


FAILURES = (Stage.ERROR, Stage.CRASH, Stage.TIMEOUT)
