"""The steps that lift the free parameters' scores to the objective, and the Hessian's blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sympy import Expr

from symreg.calculus.joint import JointCalculus
from symreg.model.symbols import m
from symreg.steps.document import Step
from symreg.steps.expansion import Block, loss_in
from symreg.steps.lifting import subtract
from symreg.steps.notation import is_long, lowered, rate
from symreg.steps.objective_steps import ObjectiveSteps
from symreg.steps.terms import Equation, Name, Partial, Term, Transposed, plus, prose, times

REPEATED_SIZE = 20  # a longer slope is not written out again in each of these lines


@dataclass(frozen=True, eq=False)
class BlockSteps:
    joint: JointCalculus
    lifted: ObjectiveSteps

    def _slope(self, block: Block) -> Expr:
        """A long one is known only by its name."""
        value = self.joint.slopes[block.number]
        return loss_in(block.number) if is_long(value, REPEATED_SIZE) else value

    def _gradient(self, block: Block) -> Expr:
        known = {loss_in(block.number): self._slope(block)} | self.lifted.penalties(1)
        return self.lifted.expansion.derivative((block.number,), known)

    def _mean(self, block: Block, *more: Term, **scale: Expr) -> Term:
        n, slope = self.lifted.n, self._slope(block)
        name = Partial("ℓ⁽ⁱ⁾", n.score_name(block.number), slope)
        return self.lifted.mean_of(
            name if slope == loss_in(block.number) else slope, *more, **scale
        )

    def _coefficient_slope(self, block: Block) -> Term:
        lifted = self.lifted
        return plus(self._mean(block, lifted.n.indexed(block.feature)), lifted.share(1, block))

    def _design(self, block: Block) -> Term:
        if not block.has_features:
            return self.lifted.n.plain(1, "i")
        return Name("X" + lowered(block.number) * bool(block.number), block.design)

    def gradient_equations(self, block: Block) -> Iterator[Equation]:
        lifted, n, gradient = self.lifted, self.lifted.n, self._gradient(block)
        name, slope = n.vector_name(block), self._slope(block)
        yield lifted.line(
            Partial("J", name + "₀" * block.has_features, gradient[0]), self._mean(block)
        )
        if not block.has_features:
            return
        each = Partial("J", name + "ⱼ", gradient[1])
        yield lifted.line(each, self._coefficient_slope(block), note=lifted.where_penalized)
        vector: Term = n.plain(slope, "i")
        if slope == loss_in(block.number):
            vector = Partial("ℓ", n.score_name(block.number), lifted.expansion.vector(slope))
        data = times(n.plain(1 / m), Transposed(self._design(block)), vector)
        yield lifted.line(Partial("J", name, gradient), plus(data, lifted.spared_slope(block)))

    def gradient_step(self, block: Block) -> Step:
        n, link = self.lifted.n, self.joint.links[block.number - 1]
        score, name = n.score_name(block.number), n.vector_name(block)
        reason = f"All rows share ${score}$, so the slope of $J$ is the mean of theirs."
        if block.has_features:
            design = "X" + lowered(block.number)
            reason = f"As for $θ$, with ${score}$ in place of $z$ and its own features, ${design}$."
        if self.lifted.penalty:
            spared = f"the intercept ${name}₀$" if block.has_features else "it"
            reason += f" The penalty spares {spared}."
        title = f"Gradient for {link.parameter.name}"
        return n.claim(title, prose(reason), *self.gradient_equations(block))

    def hessian_equations(self) -> Iterator[Equation]:
        lifted, n, expansion = self.lifted, self.lifted.n, self.lifted.expansion
        for j, k in self.joint.pairs:
            first, second = expansion.blocks[j], expansion.blocks[k]
            weights = Name(f"W{lowered(j)}{lowered(k)}", expansion.diagonal(loss_in(j, k)))
            ends = Transposed(self._design(first)), self._design(second)
            data = times(n.plain(1 / m), ends[0], weights, ends[1])
            spared = lifted.spared_curvature(first) if j == k and first.has_features else None
            value = expansion.derivative((j, k), lifted.penalties(2))
            names = n.vector_name(first), n.vector_name(second) + "ᵀ" * second.has_features
            left = Partial("J", names[0], value[0] if len(value) == 1 else value, names[1])
            yield lifted.line(left, plus(data, spared))

    def hessian_step(self) -> Step:
        own, penalty = self.lifted.hessian_step(), self.lifted.penalty
        reason = (
            "One block for each pair of scores, with $z$ as score $0$. The diagonal matrix $Wⱼₖ$ "
            "holds each row's second derivative in scores $j$ and $k$."
        )
        if not self.joint.is_smooth or (penalty and not penalty.shape.is_smooth):
            reason += " This holds away from kinks."
        named = self.lifted.named_penalty(2)
        return replace(own, reason=prose(reason), equations=(*self.hessian_equations(), *named))

    def update_equations(self, block: Block) -> Iterator[Equation]:
        lifted, n, gradient = self.lifted, self.lifted.n, self._gradient(block)
        moves = {"₀" * block.has_features: self._mean(block, scale=rate)}
        if block.has_features and lifted.penalty:
            moves["ⱼ"] = times(n.plain(rate), self._coefficient_slope(block))
        elif block.has_features:
            moves["ⱼ"] = self._mean(block, n.indexed(block.feature), scale=rate)
        for j, (index, move) in enumerate(moves.items()):
            old = Name(n.vector_name(block) + index, block.vector[j])
            new = replace(old, value=block.vector[j] - rate * gradient[j])
            note = prose("$j ≥ 1$") if j else ()
            yield lifted.line(new, subtract(old, move), relation=":=", note=note)

    def update_steps(self) -> Iterator[Step]:
        descent, *others = self.lifted.update_steps()
        more = (
            e for block in self.lifted.expansion.blocks[1:] for e in self.update_equations(block)
        )
        yield replace(descent, equations=(*descent.equations, *more))
        yield from others
