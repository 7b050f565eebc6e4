"""Private: sums over DAGs, each weighed by the exponential of its score, and draws from them."""
