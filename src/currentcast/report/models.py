"""The models page: the registry and its decisions."""

from itertools import islice

from currentcast.report.charts import CM, Spec, figure, ranking, when
from currentcast.store.manifest import Entry, Snapshot
from currentcast.store.registry import CURRENTS, Registry

SHOWN = 30


def models_view(snapshot: Snapshot, at: str) -> Spec:
    """The champion, the newest models and the newest decisions as of an hour."""
    champion = CURRENTS.champion(snapshot, at)
    newest = _newest(snapshot, CURRENTS.product, at)
    lineage = CURRENTS.lineage(snapshot)

    def row(model: Entry) -> list[str]:
        role = "former champion" if model["id"] in lineage else "not in use"
        return [
            model["id"],
            "champion" if model == champion else role,
            f"{when(model['start'])[:10]} to {when(model['end'])[:10]}",
            "{} × {}".format(*model["shape"]),
            f"{model['cells']:,}",
            "yes" if model["wind"] else "no",
            *(
                figure(model["validation"].get(name), factor=CM)
                for name in ("hybrid", "persistence")
            ),
            figure(model.get("trial_rmse"), factor=CM),
        ]

    older = [champion] if champion and champion not in newest else []
    return {
        "champion": champion,
        "held": CURRENTS.held(snapshot),
        "validation": champion and ranking(champion["validation"], ".1f", CM),
        "rows": [row(model) for model in newest + older],
        "decisions": decisions(snapshot, CURRENTS, at),
    }


def decisions(snapshot: Snapshot, registry: Registry, at: str) -> list[list[str]]:
    """The newest promotions, refusals and rollbacks, as rows."""
    return [
        [when(entry["time"]), entry["action"], entry["model"], entry["reason"]]
        for entry in _newest(snapshot, registry.log_product, at)
    ]


def _newest(snapshot: Snapshot, product: str, at: str) -> list[Entry]:
    return [entry for _, entry in islice(snapshot.backwards(product, at), SHOWN)]
