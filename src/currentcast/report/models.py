"""The models page: the registry and its decisions."""

from collections.abc import Iterable, Sequence

from currentcast.core.timesteps import day_of
from currentcast.records.models import CurrentsModel, Decision, Lineage
from currentcast.report.charts import CM, Spec, figure, ranking, when


def models_view(
    champion: CurrentsModel | None,
    newest: list[CurrentsModel],
    line: Lineage,
    decisions: Sequence[Decision],
) -> Spec:
    withdrawn = {decision.withdrawn for decision in decisions}

    def row(model: CurrentsModel) -> list[str]:
        if model.id in line.lineage:
            role = "in use" if model == champion else "used before"
        else:
            role = "rolled back" if model.id in withdrawn else "not in use"
        errors = (model.validation["hybrid"], model.validation["persistence"], model.trial_rmse)
        return [
            model.id,
            role,
            f"{day_of(model.start)} to {day_of(model.end)}",
            "{} × {}".format(*model.shape),
            f"{model.cells:,}",
            "yes" if model.wind else "no",
            "yes" if model.published == "combined" else "no",
            *(figure(error, factor=CM) for error in errors),
        ]

    older = [champion] if champion and champion not in newest else []
    return {
        "champion": champion,
        "held": line.held,
        "validation": champion and ranking(champion.validation, ".1f", CM),
        "with_roms": champion and ranking(champion.with_roms, ".1f", CM),
        "rows": [row(model) for model in newest + older],
        "decisions": decision_rows(decisions),
    }


def decision_rows(decisions: Iterable[Decision]) -> list[list[str]]:
    """A rollback has two rows: for the model that came back, and for the one that went."""
    rows = []
    for one in decisions:
        time = when(one.time)
        if one.withdrawn:
            rows.append([time, "restored", one.model, "in use again, and held"])
            rows.append([time, "rolled back", one.withdrawn, "withdrawn by an operator"])
        else:
            rows.append([time, one.action, one.model, one.reason])
    return rows
