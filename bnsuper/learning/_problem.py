"""One table and the knowledge that binds it, made ready for the searches."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._graphs._dag import has_edges, nearest_order, to_adjacency, to_skeleton, topological_order
from .._utils._limits import MAX_NETWORK_CELLS
from .._utils._typing import Array, Dag
from .._utils._warnings import listing, warn
from ..data._encoding import Encoded
from ..parameters._fitting import among_varying, check_sizes
from ..scores._criteria import Criterion
from ..search._space import Space
from ..stats._statistics import Statistics
from ._knowledge import Constraints


@dataclass(eq=False)
class Problem:
    data: Encoded
    constraints: Constraints

    @cached_property
    def aside(self) -> Array:
        """The identifiers without a required edge, which the searches see as constants."""
        return self.data.is_identifier & ~has_edges(self.constraints.required)

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self.data.without(self.aside))

    def detached(self) -> "Problem":
        """Return the problem without its summaries, and with no view of the user's table."""
        dataset = self.data.dataset
        if dataset.measurements is not None and not dataset.measurements.values.flags.owndata:
            dataset = replace(
                dataset, measurements=replace(dataset.measurements, values=dataset.measurements.values.copy())
            )
        return Problem(replace(self.data, dataset=dataset), self.constraints)

    def settled_edges(self, dag: Dag) -> list[tuple[int, int]]:
        return sorted({*self.constraints.settled_edges(dag), *self.data.dataset.settled_edges(dag)})

    def check_required(self, max_parents: int | None, criterion: Criterion) -> None:
        labels, required = self.data.labels, self.constraints.required
        if (n_states := self.data.dataset.n_states.sum()) > MAX_NETWORK_CELLS:
            raise ValueError(
                f"The columns have {n_states:,} states in all, and the limit on a network is {MAX_NETWORK_CELLS:,} "
                "cells. Merge states, or drop columns."
            )
        if not any(required):
            return
        for child, parents in enumerate(required):
            if max_parents is not None and len(parents) > max_parents:
                edges = listing((labels[parent], labels[child]) for parent in parents)
                raise ValueError(
                    f"knowledge requires {len(parents)} parent(s) of {labels[child]!r}, but max_parents is "
                    f"{max_parents}: {edges}."
                )
        self.data.check_states(~self.aside)
        check_sizes(required, self.data.dataset, labels, criterion.may_be_no_table(self.statistics))

    def warn_of_odd_columns(self) -> None:
        labels = self.data.labels
        for remark in self.data.remarks:
            warn(remark)
        if identifiers := [labels[j] for j in np.flatnonzero(self.aside)]:
            warn(
                f"These columns look like identifiers, with a distinct value in most rows, and get no edges: "
                f"{listing(identifiers)}. Drop them, or list them in continuous if they are measurements."
            )
        dataset, is_empty = self.data.dataset, [not states for states in self.data.states]
        for column, variable in enumerate(dataset.continuous):
            is_empty[variable] = (
                dataset.n_states[variable] == 1 and np.isnan(self.statistics.measurements.values[column]).all()
            )
        columns = zip(labels, is_empty, has_edges(self.constraints.required))
        if empty := [label for label, is_empty, is_required in columns if is_empty and not is_required]:
            warn(f"These columns have no known value, and get no edges: {listing(empty)}.")

    def add_required(self, skeleton: Array) -> Array:
        """Put the required edges into a super-structure, in place, and return it."""
        if any(self.constraints.required):
            skeleton |= to_skeleton(to_adjacency(self.constraints.required))
        return skeleton

    def space(self, skeleton: Array | None, max_parents: int | None) -> Space:
        required, forbidden, *_ = self.constraints
        varies = self.statistics.dataset.n_states > 1
        n_variables = len(varies)
        allowed = ~np.identity(n_variables, np.bool_) if skeleton is None else skeleton.copy()
        allowed[~varies] = allowed[:, ~varies] = False
        if forbidden is not None:
            fixed = to_adjacency(required)
            allowed = (allowed & ~forbidden & ~fixed.T) | fixed
        most = n_variables if max_parents is None else min(int(max_parents), n_variables)
        return Space(allowed, required, most)

    def admissible(self, dag: Dag) -> Dag:
        """Give a starting DAG the required edges, and drop those that no result may have."""
        required, forbidden, *_ = self.constraints
        dag = among_varying(dag, self.statistics.dataset.n_states > 1)
        if forbidden is None:
            return dag
        dag = [tuple(sorted({*required[v], *(u for u in dag[v] if not forbidden[u, v])})) for v in range(len(dag))]
        order = topological_order(dag)
        if len(order) == len(dag):
            return dag
        optional = [tuple(set(parents).difference(fixed)) for parents, fixed in zip(dag, required)]
        rank = np.argsort(nearest_order(required, topological_order(optional)))
        return [tuple(u for u in parents if rank[u] < rank[v]) for v, parents in enumerate(dag)]
