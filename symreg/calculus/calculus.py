"""A model with the calculus of its loss and its penalty."""

from dataclasses import dataclass

from symreg.calculus.bias import refuse_if_biased, refuse_if_negative
from symreg.calculus.density import with_loss
from symreg.calculus.joint import JointCalculus
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.scopes import scope_of
from symreg.model.model import Model


@dataclass(frozen=True, eq=False)
class Calculus:
    """Each result is computed when it is first asked for, and then kept."""

    model: Model
    row: RowCalculus  # in z, with every parameter held
    joint: JointCalculus
    penalty: PenaltyCalculus | None

    @classmethod
    def of(cls, model: Model) -> Calculus:
        scope = scope_of(model)
        model = with_loss(model, scope)
        penalty = None if model.penalty is None else PenaltyCalculus(model, scope, model.penalty)
        row = RowCalculus(model, scope)
        joint = JointCalculus(row)
        if model.density is not None:
            refuse_if_negative(joint.total, row)
            refuse_if_biased(joint.total, row)
        return cls(model, row, joint, penalty)
