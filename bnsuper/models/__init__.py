"""The local models, one file for each kind, and the network that holds them."""
