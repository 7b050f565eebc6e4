"""Private: the search for hidden causes, on the covariances of the columns."""
