"""Private: counts, sums of products, and the fits of logistic and flexible families."""
