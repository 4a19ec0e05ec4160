"""Drop what `[retention]` no longer wants. By default nothing goes."""

from currentcast.core.timesteps import DAY, HOUR, day_of
from currentcast.forecast.issuing import HISTORY_HOURS
from currentcast.store.catalogue import FORECAST, KEPT, RADIALS, TOTALS
from currentcast.store.history import LONGEST_RUN
from currentcast.store.manifest import Transaction
from currentcast.tasks.shared.context import StageContext


def drop_expired(context: StageContext, transaction: Transaction) -> None:
    retention, yesterday = context.region.retention, day_of(context.at) - DAY
    if retention.radials_days:
        for day in transaction.entries(RADIALS, last=yesterday - retention.radials_days * DAY):
            transaction.put(RADIALS, day, None)
            if totals := transaction.get(TOTALS, day):
                transaction.put(TOTALS, day, totals.but(inputs_lost=True))
    if retention.forecast_days and (newest := transaction.latest(FORECAST)):
        last = min(yesterday - retention.forecast_days * DAY, day_of(newest.issue) - DAY)
        for issue in transaction.entries(FORECAST, last=last):
            transaction.put(FORECAST, issue, None)
        unused = day_of(last - HISTORY_HOURS * HOUR - LONGEST_RUN) - 2 * DAY
        for key in transaction.entries(KEPT, last=unused):
            transaction.put(KEPT, key, None)
