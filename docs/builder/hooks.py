"""MkDocs hooks: add the catalog's pages, fill each page's macros, and typeset its maths.

Whatever is slow is cached in the imported modules, which `mkdocs serve` keeps between builds.
"""

import jinja2
import site_bulk
import site_catalog
import site_figures
import site_macros
import site_tables
from mkdocs.structure.files import File

from symreg.pages import standalone, typeset

# A page calls a macro as <!--= name(arguments) -->, which other Markdown viewers hide.
_PAGES = jinja2.Environment(
    variable_start_string="<!--=",
    variable_end_string="-->",
    block_start_string="<!--%",
    comment_start_string="<!--#",
    undefined=jinja2.StrictUndefined,
)
_PAGES.globals.update(
    show=site_macros, figure=site_figures, table=site_tables, catalog=site_catalog
)


def on_config(config):
    section = next(item["Catalog"] for item in config.nav if "Catalog" in item)
    section[1:] = site_catalog.navigation()


def on_files(files, config):
    contents = {"stylesheets/derivation.css": standalone.stylesheet(), **site_catalog.files()}
    for path, content in contents.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown, **_):
    return _PAGES.from_string(markdown).render() if "<!--=" in markdown else markdown


def on_page_content(html, **_):
    return typeset.MATHS.sub(
        lambda found: site_bulk.hold(typeset.element(*found.groups()), found[1]), html
    )


def on_post_page(output, **_):
    return typeset.without_repeated_glyphs(site_bulk.release(output))
