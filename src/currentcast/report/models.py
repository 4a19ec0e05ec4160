"""The models page: the registry and its decisions."""

from currentcast.core.timesteps import day_of
from currentcast.records.models import CurrentsModel, Decision, Lineage
from currentcast.report.charts import CM, Spec, figure, ranking, when


def models_view(champion: CurrentsModel | None, newest: list[CurrentsModel], line: Lineage) -> Spec:
    def row(model: CurrentsModel) -> list[str]:
        role = "former champion" if model.id in line.lineage else "not in use"
        errors = (model.validation["hybrid"], model.validation["persistence"], model.trial_rmse)
        return [
            model.id,
            "champion" if model == champion else role,
            f"{day_of(model.start)} to {day_of(model.end)}",
            "{} × {}".format(*model.shape),
            f"{model.cells:,}",
            "yes" if model.wind else "no",
            *(figure(error, factor=CM) for error in errors),
        ]

    older = [champion] if champion and champion not in newest else []
    return {
        "champion": champion,
        "held": line.held,
        "validation": champion and ranking(champion.validation, ".1f", CM),
        "rows": [row(model) for model in newest + older],
    }


def decision_rows(decisions: list[Decision]) -> list[list[str]]:
    return [[when(one.time), one.action, one.model, one.reason] for one in decisions]
