"""Private: fitting curves, for logistic and flexible families."""
