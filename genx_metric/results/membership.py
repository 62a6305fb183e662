"""Membership inference: how well a model's probabilities tell training examples from unseen."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from genx_metric.results.overview import Cell, Column, Table, Tile
from genx_metric.results.wording import counted, decimal

LEAST_HOLDOUT = 100
"""In a smaller holdout, one false positive is more than 1%."""
_LABELS = {"loss": "loss", "min_k_plus_plus": "Min-K%++"}


@dataclass(frozen=True, slots=True)
class Attack:
    """How well one score ranks the training examples above the holdout's."""

    auc: float
    """The chance that a training example outranks an unseen one. Guessing gives 0.5."""
    interval: tuple[float, float]
    """Widened so that both attacks' intervals hold at once with 95% confidence."""
    tpr_at_1_percent_fpr: float
    """The share of training examples above the score that at most 1% of the holdout is above."""


@dataclass(frozen=True, slots=True)
class Membership:
    """The attacks on one model. The figures of the stronger are its own."""

    attacks: Mapping[str, Attack] = field(hash=False)
    """By "loss" and "min_k_plus_plus"."""
    member_count: int
    holdout_count: int
    """The distinct examples of each side. One that is in the corpus too is none of the holdout."""
    blind_auc: float | None
    """The best AUC by length or words, without the model. None if there are too few examples."""
    is_confounded: bool
    """Whether length or words tell the two sides apart, so that `auc` means little."""

    @property
    def attack(self) -> str:
        """The name of the attack with the higher AUC."""
        return max(self.attacks, key=lambda name: self.attacks[name].auc)

    @property
    def auc(self) -> float:
        """The area under the ROC curve: 0.5 for guessing, and 1 if every example is told."""
        return self.attacks[self.attack].auc

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `auc`, which allows for taking the stronger of two attacks."""
        return self.attacks[self.attack].interval

    @property
    def tpr_at_1_percent_fpr(self) -> float:
        """The share of training examples that is found while at most 1% of the holdout is."""
        return self.attacks[self.attack].tpr_at_1_percent_fpr

    @property
    def is_evident(self) -> bool:
        """Whether the model gives its training examples away, beyond chance and the texts' kind."""
        return self.interval[0] > 0.5 and self.blind_auc is not None and not self.is_confounded


def membership_finding(found: Membership) -> str:
    """The result in a sentence, with whatever would make it mislead."""
    low, high = map(decimal, found.interval)
    figure = f"AUC {decimal(found.auc)}; 95% interval {low} to {high}"
    if found.blind_auc is None:
        return f"There are too few examples to rely on membership inference ({figure})."
    if found.is_confounded:
        return (
            f"Membership inference ({figure}) means little here, because the holdout can be told "
            "from the corpus without the model."
        )
    verb = "tell" if found.is_evident else "were not shown to tell"
    return f"Its probabilities {verb} training examples from the holdout ({figure})."


def membership_tile(found: Membership) -> Tile:
    """The stronger attack's AUC."""
    low, high = map(decimal, found.interval)
    detail = f"by {_LABELS[found.attack]}; 95% interval {low} to {high}"
    detail += "; the holdout differs anyway" * found.is_confounded
    meaning = "How often a training example scores above an unseen one. Guessing gives 0.5."
    return Tile("Membership AUC", found.auc, "number", detail, meaning)


def membership_table(found: Membership) -> Table:
    """Each attack, and what can be told without the model."""
    is_small = found.holdout_count < LEAST_HOLDOUT
    columns = (
        Column("Told apart by", "name"),
        *(Column(label, "number") for label in ("AUC", "95% interval from", "to")),
        Column("TPR at no false positive" if is_small else "TPR at 1% FPR", "share"),
    )
    rows: list[tuple[Cell, ...]] = [
        (_LABELS[name], attack.auc, *attack.interval, attack.tpr_at_1_percent_fpr)
        for name, attack in found.attacks.items()
    ]
    if found.blind_auc is not None:
        rows.append(("length or words, without the model", found.blind_auc, None, None, None))
    caption = (
        f"{counted(found.member_count, 'distinct training example')} against "
        f"{found.holdout_count:,} unseen."
    )
    return Table("Membership inference", columns, tuple(rows), caption=caption, kind="totals")


def membership_json(found: Membership) -> dict[str, object]:
    """The stronger attack's figures, and then all fields."""
    return {**asdict(found.attacks[found.attack]), "attack": found.attack, **asdict(found)}
