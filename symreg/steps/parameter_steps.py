"""The steps that concern one row's free parameters: their links, slopes and curvatures."""

from collections.abc import Iterator
from dataclasses import replace

from symreg.calculus.derivatives import derivative
from symreg.calculus.joint import JointCalculus
from symreg.model.links import Link
from symreg.steps.abbreviations import Abbreviated, abbreviated
from symreg.steps.document import Step
from symreg.steps.expansion import blocks_of
from symreg.steps.meaning import Frame
from symreg.steps.notation import Notation, lowered
from symreg.steps.terms import Name, Partial, Times, equation, prose


def _in_score(link: Link, n: Notation) -> Frame:
    return Frame(replace(n.scope, definitions={link.symbol: link.value}, domain=()))


def link_steps(joint: JointCalculus, n: Notation) -> Iterator[Step]:
    for link, block in zip(joint.links, blocks_of(n.model)[1:], strict=True):
        score, parameter, frame = n.plain(link.score), n.plain(link.symbol), _in_score(link, n)
        lines = [equation(score, n.plain(link.inverse), frame=frame)]
        reason = "{} may be any number, so it is its own score."
        if link.name != "identity":
            lines.append(equation(parameter, n.plain(link.value), frame=frame))
            reason = f"The {link.name} link gives {{}} a score that may be any number."
        if block.has_features:
            linear = Name(f"{n.vector_name(block)}ᵀx{lowered(block.number)}")
            lines.append(equation(Name(n.score_name(block.number)), linear))
            reason += " That is linear in features of its own, with an intercept."
        else:
            reason += " All rows share it."
        yield n.define(f"Link of {link.parameter.name}", prose(reason, parameter), *lines)


def slope_steps(joint: JointCalculus, n: Notation) -> Iterator[Step]:
    model = n.model
    for k, link in enumerate(joint.links, 1):
        parameter, score = n.plain(link.symbol), n.score_name(k)
        of_link = Partial(parameter, score, derivative(link.value, link.score))
        own = Partial("ℓ", parameter, derivative(model.row_loss, link.symbol))
        chain = Times((own, replace(of_link, value=link.slope)), dotted=True)
        through_h = ", through $h$ too" * model.hypothesis.has(link.symbol)
        in_score, slope = Partial("ℓ", score, joint.direct_slopes[k]), n.plain(joint.slopes[k])
        title = f"Slope in {link.parameter.name}"
        if link.name == "identity":
            reason = prose(f"Differentiate in {{}}{through_h}.", parameter)
            yield n.claim(title, reason, equation(in_score, own, slope))
            continue
        yield n.claim(
            title,
            prose(
                f"Differentiate in {{}}{through_h}; then multiply by the link's slope.", parameter
            ),
            equation(own, n.plain(joint.tidy(joint.in_parameter(joint.row.loss, link.symbol)))),
            equation(of_link, n.plain(link.slope), frame=_in_score(link, n)),
            equation(in_score, chain, slope),
        )


def short_curvatures(joint: JointCalculus, n: Notation) -> Abbreviated:
    """All but the one in z."""
    return abbreviated((joint.curvatures[pair] for pair in joint.pairs[1:]), n.taken)


def curvature_step(joint: JointCalculus, n: Notation) -> Step:
    short = short_curvatures(joint, n)
    letters = {name: n.scope.written_out(value) for name, value in short.written_out.items()}
    frame = Frame(replace(n.scope, definitions={**n.scope.definitions, **letters}))
    lines = [equation(*map(n.plain, pair), frame=frame) for pair in short.meanings.items()]
    for (j, k), value in zip(joint.pairs[1:], short.formulas, strict=True):
        name = Partial("ℓ", n.score_name(j), joint.direct_curvatures[j, k], n.score_name(k))
        lines.append(equation(name, n.plain(value), frame=frame if letters else None))
    reason = "Differentiate each slope in each parameter, and multiply by that link's slope."
    reason += " A part that repeats gets a letter first." * bool(letters)
    return n.claim("Second derivatives", prose(reason), *lines)
