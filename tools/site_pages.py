"""A MkDocs hook that lays the site out as the repository is, so that one relative link works in both.

The README is the home page. A notebook becomes a page with its kept outputs, and so does any other file that is linked.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)")


class Shown(File):
    """A file that is not Markdown, as a page."""

    def is_documentation_page(self):
        return True


def on_files(files, config):
    docs = [file for file in files if file.src_dir == config.docs_dir]
    paths = ["README.md", "CHANGELOG.md", *(f"docs/{file.src_uri}" for file in docs)]
    kept = [file for file in files if file not in docs]
    kept += [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    linked = {
        Path(os.path.relpath((ROOT / path).parent / target, ROOT)).as_posix()
        for path in paths
        if path.endswith(".md")
        for target in LINK.findall((ROOT / path).read_text(encoding="utf-8"))
    }
    for path in sorted(linked.difference(paths)):
        if (ROOT / path).is_file():  # MkDocs reports the rest as broken links.
            is_notebook = path.endswith(".ipynb")
            page = Shown(path, str(ROOT), config.site_dir, config.use_directory_urls, dest_uri=f"{path}.html")
            page.inclusion = InclusionLevel.INCLUDED if is_notebook else InclusionLevel.NOT_IN_NAV
            text = page.content_string
            page.content_string = _notebook(path, text) if is_notebook else f"# {path}\n\n{_fenced(text)}"
            kept.append(page)
            if is_notebook:
                kept.append(File(f"download/{path}", None, config.site_dir, False))
                kept[-1].content_string = text
    return Files(kept)


def on_page_markdown(markdown, **_):
    """In a table, GitHub needs a backslash before a bar in code. Python-Markdown would show it."""

    def unescaped(row):
        return re.sub(r"`[^`]*`", lambda code: code[0].replace("\\|", "|"), row[0])

    return re.sub(r"(?m)^\|.*", unescaped, markdown)


def _notebook(path, text):
    parts = []
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        parts.append(source if cell["cell_type"] == "markdown" else _fenced(source, "python"))
        parts += [_output(output) for output in cell.get("outputs", ()) if output.get("name") != "stderr"]
    parts.insert(1, f"[Download this notebook](../download/{path}){{ download }}")
    return "\n\n".join(parts)


def _output(output):
    data = output.get("data", {"text/plain": output.get("text")})
    if "image/png" in data:
        return f'<img alt="A plot" src="data:image/png;base64,{"".join(data["image/png"]).strip()}">'
    return _fenced("".join(data["text/plain"]), 'text title="Output"')


def _fenced(text, language="text"):
    return f"````{language}\n{text.rstrip()}\n````"
