"""
A time series, and its forecast
===============================

Learn what drives a made-up shop's sales, and forecast a week in which the price is cut.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from bnsuper import Knowledge, TimeSeriesLearner

rng, n = np.random.default_rng(0), 730
warmth, price = np.zeros(n), rng.uniform(2, 4, n)
for day in range(1, n):
    warmth[day] = 0.7 * warmth[day - 1] + rng.normal()
sales = 100 + 5 * warmth - 10 * np.roll(price, 2) + rng.normal(0, 3, n)
days = pd.DataFrame({"date": pd.date_range("2023-01-01", periods=n), "warmth": warmth, "price": price, "sales": sales})

# %%
# Nothing in the shop causes the weather, so that goes in the first tier.

knowledge = Knowledge(tiers=[["warmth"], ["price", "sales"]])
model = TimeSeriesLearner(max_lag=2, time="date", knowledge=knowledge).fit(days)
print(model.links_)

_, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
model.plot(ax=left)
_ = model.plot(unrolled=True, ax=right)

# %%
# The price is ours to choose, so the forecast takes it as known. Sales rise two days after the cut.

forecast, low, high = model.forecast(days, 7, future={"price": [4, 4, 4, 2, 2, 2, 2]}, interval=0.9)

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
ax.plot("date", "sales", data=days.tail(28), label="so far")
ax.plot("date", "sales", data=forecast, label="forecast")
ax.fill_between(forecast["date"], low["sales"], high["sales"], color="C1", alpha=0.2, label="90% interval")
ax.set_ylabel("sales")
ax.legend()
figure.autofmt_xdate()
