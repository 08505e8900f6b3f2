"""Finds the functions of a source file, and tells its code from its comments."""

import re

from scalewatch.model.edits import Function, Source
from scalewatch.probe.profiling.python_source import functions_in

_DIRECTIVE = re.compile(r"\s*[!cC*](\$|(dir|dec|gcc)\$)", re.IGNORECASE)
_COMPILED = re.compile(r"\.([ch](c|h|pp|xx|\+\+)?|cuh?|hip|f(or|tn|\d\d)?|rs)$", re.IGNORECASE)


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.search(path))


def parse_source(path: str, text: str) -> Source:
    lines = [line.rstrip() for line in text.encode(errors="replace").decode().split("\n")]
    text = "\n".join(lines)
    code = _without_comments(path, text)
    if path.endswith(".py"):
        functions = [Function(*each) for each in functions_in(text)]
    else:
        import lizard  # It takes a while, and most commands never come here.

        found = lizard.analyze_file.analyze_source_code(path, text).function_list
        functions = [Function(f.name, range(f.start_line, f.end_line + 1)) for f in found]
        code = [line.strip() for line in code]
    return Source(["", *lines], ["", *code, *[""] * len(lines)][: len(lines) + 2], functions)


def _without_comments(path: str, text: str) -> list[str]:
    from pygments.lexers import TextLexer, find_lexer_class_for_filename
    from pygments.token import Comment, String

    lexer = (find_lexer_class_for_filename(path) or TextLexer)(stripnl=False)
    kept = []
    for kind, word in lexer.get_tokens(text):
        is_code = kind in (Comment.Preproc, Comment.PreprocFile) or _DIRECTIVE.match(word)
        is_remark = (kind in Comment and not is_code) or kind in String.Doc
        kept.append("\n" * word.count("\n") if is_remark else word)
    return [line.rstrip() for line in "".join(kept).split("\n")]
