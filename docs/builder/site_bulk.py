"""Keeps bulky HTML out of a page until the end, so that Markdown and search need not read it."""

import re

_HELD = {}  # HTML -> its number
_BY_NUMBER = []


def hold(html, tag="div"):
    if html not in _HELD:
        _HELD[html] = len(_BY_NUMBER)
        _BY_NUMBER.append(html)
    return f'<{tag} data-held="{_HELD[html]}"></{tag}>'


def release(page):
    return re.sub(r'<(\w+) data-held="(\d+)"></\1>', lambda found: _BY_NUMBER[int(found[2])], page)
