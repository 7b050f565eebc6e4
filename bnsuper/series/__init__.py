"""Private: time series, laid out as tables of lags."""
