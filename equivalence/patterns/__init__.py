"""Parses regexes of several dialects into one syntax tree, which can be matched, translated or made an automaton."""

from equivalence.patterns.automata import Automaton, automaton
from equivalence.patterns.groups import charsets, partition
from equivalence.patterns.matching import Matcher, matcher
from equivalence.patterns.parser import parse
from equivalence.patterns.syntax import Node
from equivalence.patterns.translation import translate
from equivalence.patterns.writing import write

__all__ = [
    "Automaton",
    "Matcher",
    "Node",
    "automaton",
    "charsets",
    "matcher",
    "parse",
    "partition",
    "translate",
    "write",
]
