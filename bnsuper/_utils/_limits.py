"""The limits that keep memory bounded. doc/data.rst states them for users."""

MAX_VARIABLES = 10_000  # several matrices have a cell for each pair
MAX_STATES = 32_767  # codes are int16
MAX_TABLE_CELLS = 2**24  # of one probability table
MAX_NETWORK_CELLS = 2**27  # of all the tables of a network
MAX_INFERENCE_CELLS = 2**27  # of the intermediate tables of one query
MAX_DP_BYTES = 2**32
MAX_PARENT_SETS = 5_000_000  # held at once while candidates are enumerated
