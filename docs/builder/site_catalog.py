"""A page and a solver for each entry of the catalog, and the gallery that compares them."""

from functools import cache

from site_bulk import hold

import symreg
from symreg import catalog
from symreg.model.ranges import LABELS
from symreg.model.spec import load_penalty, resolve
from symreg.pages import plots
from symreg.pages.model_page import model_markdown
from symreg.pipeline import exposition_of
from symreg.render import markdown

# The documented models come first.
MODELS = {**catalog.DOCUMENTED, **{name: (name, None) for name in catalog.MODELS}}
SPECS = {name: resolve(model, penalty=penalty) for name, (model, penalty) in MODELS.items()}
LOSSES = {name: spec for name, spec in SPECS.items() if spec.penalty is None}
WITHOUT_CLASSES = {
    name: spec for name, spec in LOSSES.items() if not LABELS[spec.labels].has_classes
}
PENALTIES = {name: resolve("linear", penalty=name) for name in catalog.PENALTIES}


def navigation():
    return [
        {"Models": [{name: f"catalog/{name}.md"} for name in SPECS]},
        {"Penalties": [{name: f"catalog/penalties/{name}.md"} for name in PENALTIES]},
    ]


@cache
def files():
    contents = {}
    for name, spec in SPECS.items():
        contents[f"catalog/{name}.md"] = model_markdown(spec, f"../{name}.py", hold)
        contents[f"catalog/{name}.py"] = symreg.generate(MODELS[name][0], penalty=MODELS[name][1])
    for name, spec in PENALTIES.items():
        entry = load_penalty(name)
        description = f"{entry.description} {entry.usage} Here it is added to least squares."
        document = exposition_of(spec).penalty_document(f"The {name} penalty", description)
        contents[f"catalog/penalties/{name}.md"] = model_markdown(
            spec, f"../{name}.py", hold, document
        )
        contents[f"catalog/penalties/{name}.py"] = symreg.generate("linear", penalty=name)
    return contents


def _cards(pictures, folder):
    cards = (
        f'<a href="{folder}{name}/"><strong>{name}</strong>{svg}</a>'
        for name, svg in pictures.items()
    )
    return hold(f'<div class="gallery">{"".join(cards)}</div>')


def loss_gallery():
    return _cards({name: plots.loss_pictures(spec)[0] for name, spec in LOSSES.items()}, "")


def penalty_gallery():
    return _cards(
        {name: plots.penalty_pictures(spec)[1] for name, spec in PENALTIES.items()}, "penalties/"
    )


def _convexity(joint):
    in_z = {"proved": "yes", "refuted": "no", "unknown": "unknown"}[
        joint.row.shape.convexity.status
    ]
    if joint.links and in_z == "yes":
        return "after a change of variables" if joint.is_convex else "in $z$ alone"
    return in_z


def parameter_modes():
    rows = []
    for name, spec in LOSSES.items():
        by_mode = [
            ", ".join(f"`{p.name}`" for p in spec.parameters if p.mode == mode)
            for mode in ("estimate", "column")
        ]
        rows += [[f"[{name}]({name}.md)", markdown.escape(spec.description), *by_mode]] * any(
            by_mode
        )
    return markdown.table(["Model", "For", "Estimates", "Takes as a column"], rows)


def class_facts():
    rows = []
    for name, spec in LOSSES.items():
        if LABELS[spec.labels].has_classes:
            known = dict(exposition_of(spec).document.facts)
            is_convex = known["Convex loss"][0].startswith("yes")
            cells = spec.labels, markdown.escape(spec.description), "yes" if is_convex else "no"
            rows.append([f"[{name}]({name}.md)", *cells])
    return markdown.table(["Model", "Labels", "For", "Proved convex"], rows)


def loss_facts():
    rows = []
    for name, spec in WITHOUT_CLASSES.items():
        exposition = exposition_of(spec)
        row, plain = exposition.calculus.row, exposition.notation.plain
        joint = exposition.calculus.joint
        bound = None if joint.links else row.curvature_bound
        rows.append(
            [
                f"[{name}]({name}.md)",
                spec.labels,
                markdown.inline((plain(row.model.hypothesis),)),
                _convexity(joint),
                "no" if all(shape.is_smooth for shape in (row.shape, *joint.shapes)) else "yes",
                "" if bound is None else markdown.inline((plain(bound),)),
                "yes"
                if row.link_factor == 1
                else "up to a scale"
                if row.is_scaled_canonical
                else "no",
            ]
        )
    headings = ["Loss", "Labels", "$h$", "Convex", "Kinks", "Curvature bound", "Canonical link"]
    return markdown.table(headings, rows)


def link_factors():
    rows = []
    for name, spec in WITHOUT_CLASSES.items():
        exposition = exposition_of(spec)
        row = exposition.calculus.row
        if (factor := row.link_factor) is not None and row.loss.has(row.symbols.h):
            cells = (
                markdown.inline((exposition.notation.plain(value),))
                for value in (row.model.hypothesis, factor)
            )
            rows.append((factor != 1, [f"[{name}](../catalog/{name}.md)", *cells]))
    return markdown.table(["Model", "$h$", "Factor $w$"], [row for _, row in sorted(rows)])
