"""Private: searches that move from one DAG to a better one."""
