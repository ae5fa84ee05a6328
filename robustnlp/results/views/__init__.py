"""How results are shown: `_wording` writes a report, and `_terminal` or `_html` draws it."""
