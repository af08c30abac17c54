"""A table with notes, as Markdown and as LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence


class Bold(str):
    """A cell to set in bold."""


_LATEX = {each: f"\\{each}" for each in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}
# Until a document has begun, LaTeX's \@nodocument is an error message, and afterwards it does nothing.
_LATEX_TABLE = r"""% Compile this file alone, or \input it in a paper. It needs no package.
\expandafter\ifx\csname @nodocument\endcsname\relax\else
\documentclass{article}\addtolength{\oddsidemargin}{-3cm}\addtolength{\textwidth}{6cm}\def\tfzslalone{}\begin{document}
\fi
\begin{table}[t]
\centering\footnotesize\setlength{\tabcolsep}{3pt}
\caption{NOTES}
\medskip
\begin{tabular}{COLUMNS}
\hline
ROWS
\end{tabular}
\end{table}
\ifdefined\tfzslalone\end{document}\fi
"""


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> str:
    def cell(text: str) -> str:
        plain = re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", " ".join(text.split()))
        return f"**{plain}**" if isinstance(text, Bold) else plain

    rows = [headings, ["---"] * len(headings), *rows]
    return "".join([*(f"| {' | '.join(map(cell, row))} |\n" for row in rows), *(f"\n{cell(note)}\n" for note in notes)])


def latex(headings: Sequence[str], groups: Sequence[Sequence[Sequence[str]]], notes: Sequence[str]) -> str:
    """A line is drawn under each group of rows. The notes become the caption, and a cell keeps its lines."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in " ".join(text.split()) if letter.isprintable())

    def cell(text: str) -> str:
        lines = r"\\".join(map(escaped, text.split("\n")))
        plain = r"\begin{tabular}[t]{@{}l@{}}" + lines + r"\end{tabular}" if "\n" in text else lines
        return f"\\textbf{{{plain}}}" if isinstance(text, Bold) else plain

    blocks = ("".join(f"{' & '.join(map(cell, row))} \\\\\n" for row in group) for group in ([headings], *groups))
    parts = {
        "NOTES": escaped(" ".join(notes)),
        "COLUMNS": "l" * len(headings),
        "ROWS": "\\hline\n".join(blocks) + "\\hline",
    }
    return re.sub("|".join(parts), lambda match: parts[match[0]], _LATEX_TABLE)
