"""Slow, obvious references. This file imports nothing from bnsuper.

A table is a list of rows of codes, with -1 for unknown. A DAG is each variable's tuple of parents.
"""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import chi2, norm


def counts(rows, variables):
    cells = (tuple(row[v] for v in variables) for row in rows)
    return Counter(cell for cell in cells if -1 not in cell)


CONCENTRATIONS = [0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e5]


def bayes_evidence(cells, margins, r):
    return [
        sum(math.lgamma(c / r + n) - math.lgamma(c / r) for n in cells.values())
        + sum(math.lgamma(c) - math.lgamma(c + n) for n in margins.values())
        for c in CONCENTRATIONS
    ]


def local_score(rows, n_states, child, parents, criterion, ess=1.0, weight=1.0, is_set=False):
    r, q = n_states[child], math.prod(n_states[parent] for parent in parents)
    weights, cells, margins = np.broadcast_to(weight, len(rows)), Counter(), Counter()
    if criterion == "bayes" and np.ndim(weight) and (weights % 1).any() and weights.mean() <= 2:
        weights = weights * min(weights.sum() / (weights**2).sum(), 1)
    for row, n, was_set in zip(rows, weights.tolist(), np.broadcast_to(is_set, len(rows)).tolist()):
        if not was_set:
            cell = tuple(row[v] for v in (*parents, child))
            cells[cell] += n
            margins[cell[:-1]] += n
    if criterion in ("bic", "aic"):
        likelihood = sum(n * math.log(n / margins[cell[:-1]]) for cell, n in cells.items())
        return likelihood - q * (r - 1) * (math.log(weights.sum()) / 2 if criterion == "bic" else 1)
    if criterion == "bayes":
        return (
            logsumexp(bayes_evidence(cells, margins, r))
            - math.log(len(CONCENTRATIONS))
            - max(sum(min(n, 1) for n in margins.values()) - 1, 0) * math.log(r) / 3
            - len(parents) * math.log(len(n_states))
        )
    prior = ess / (q * r) if criterion == "bdeu" else 1.0
    return sum(math.lgamma(prior + n) - math.lgamma(prior) for n in cells.values()) + sum(
        math.lgamma(r * prior) - math.lgamma(r * prior + n) for n in margins.values()
    )


def scorer(rows, n_states, criterion, ess=1.0, weight=1.0):
    return cache(lambda child, parents: local_score(rows, n_states, child, parents, criterion, ess, weight))


def dag_score(score, dag):
    return sum(score(child, tuple(sorted(parents))) for child, parents in enumerate(dag))


def g2(rows, x, y, given, kind):
    """Return the statistic, its degrees of freedom, and the number of rows used."""
    rows = [row for row in rows if all(row[v] >= 0 for v in (x, y, *given))]
    xz, yz, z = counts(rows, [x, *given]), counts(rows, [y, *given]), counts(rows, given)
    statistic = 2 * sum(
        n * math.log(n * z[tuple(c)] / (xz[a, *c] * yz[b, *c]))
        for (a, b, *c), n in counts(rows, [x, y, *given]).items()
    )
    n_xs, n_ys = Counter(cell[1:] for cell in xz), Counter(cell[1:] for cell in yz)
    freedom = sum((n_xs[c] - 1) * (n_ys[c] - 1) for c in z)
    if kind == "effective" and freedom:
        with_y, without_y = len(counts(rows, [x, y, *given])) - len(yz), len(xz) - len(z)
        freedom = max(with_y - without_y, 1)
    return statistic, freedom, len(rows)


def subsets(items, most=None):
    sizes = range(1 + (len(items) if most is None else min(most, len(items))))
    return [subset for size in sizes for subset in itertools.combinations(items, size)]


def mmpc(rows, n_states, alpha, max_size, min_samples, kind, symmetry):
    """Method 2 of Perrier, Imoto and Miyano, line by line. Returns the edges as sorted pairs."""

    @cache
    def log_p(x, y, given):
        statistic, freedom, n_rows = g2(rows, x, y, given, kind)
        if n_rows < min_samples * math.prod(n_states[v] for v in (x, y, *given)):
            return -math.inf
        return chi2.logsf(statistic, freedom) if freedom else 0.0

    def max_log_p(x, y, members):
        return max(log_p(x, y, given) for given in subsets(sorted(members), max_size))

    variables = [v for v, n in enumerate(n_states) if n > 1]
    chosen = set()
    for x in variables:
        pc, rest = [], [v for v in variables if v != x]
        while rest := [y for y in rest if max_log_p(x, y, pc) <= math.log(alpha)]:
            least = min(max_log_p(x, y, pc) for y in rest)
            newest = next(y for y in rest if max_log_p(x, y, pc) <= least + 1e-9)
            rest.remove(newest)
            pc.append(newest)
            for y in pc[:-1]:
                if max_log_p(x, y, [v for v in pc if v != y]) > math.log(alpha):
                    pc.remove(y)
        chosen |= {(x, y) for y in pc}
    return {(min(x, y), max(x, y)) for x, y in chosen if symmetry == "or" or (y, x) in chosen}


def is_acyclic(dag):
    placed = set()
    while ready := {v for v, parents in enumerate(dag) if v not in placed and placed.issuperset(parents)}:
        placed |= ready
    return len(placed) == len(dag)


@cache
def all_dags(n):
    dags = set()
    for order in itertools.permutations(range(n)):
        dags.update(itertools.product(*(subsets(sorted(order[: order.index(v)])) for v in range(n))))
    return sorted(dags)


def parent_sets(n, allowed, max_parents, required=()):
    """List each variable's legal parent sets. ``allowed`` and ``required`` hold (parent, child) pairs."""
    return [
        {
            parents
            for parents in subsets([u for u in range(n) if (u, v) in allowed], max_parents)
            if all(u in parents for u, w in required if w == v)
        }
        for v in range(n)
    ]


def best_of_all_dags(score, legal):
    dags = (dag for dag in all_dags(len(legal)) if all(map(set.__contains__, legal, dag)))
    return max(dag_score(score, dag) for dag in dags)


def best_by_sinks(score, legal):
    """The optimum by the plain recursion over all subsets, for problems too large to enumerate."""

    @cache
    def best(variables):
        options = (
            score(sink, parents) + best(variables - {sink})
            for sink in variables
            for parents in legal[sink]
            if variables.issuperset(parents)
        )
        return max(options, default=-math.inf) if variables else 0.0

    return best(frozenset(range(len(legal))))


def em_tables(rows, n_states, dag, n_steps=200):
    """Exact EM on the joint distribution, with a BDeu prior of weight 1."""
    shapes = [[n_states[v] for v in (*parents, child)] for child, parents in enumerate(dag)]
    tables = [np.full(shape, 1 / shape[-1]) for shape in shapes]
    for _ in range(n_steps):
        distribution = joint(n_states, dag, tables)
        tables = [np.full(shape, 1 / math.prod(shape)) for shape in shapes]
        for row, n in Counter(map(tuple, rows)).items():
            options = matching(distribution, row)
            for full, p in options.items():
                for child, parents in enumerate(dag):
                    tables[child][tuple(full[v] for v in (*parents, child))] += n * p / sum(options.values())
        tables = [table / table.sum(axis=-1, keepdims=True) for table in tables]
    return tables


def neighbouring_dags(dag, legal):
    def toggled(dag, parent, child):
        return [tuple(sorted(set(parents) ^ {parent})) if v == child else parents for v, parents in enumerate(dag)]

    for u, v in itertools.permutations(range(len(dag)), 2):
        for other in [toggled(dag, u, v)] + [toggled(toggled(dag, u, v), v, u)] * (u in dag[v]):
            if is_acyclic(other) and all(map(set.__contains__, legal, other)):
                yield other


def edges_of(dag):
    return {(parent, child) for child, parents in enumerate(dag) for parent in parents}


def cpdag(dag):
    """Return the edges of all DAGs with the same skeleton and v-structures."""

    def v_structures(edges):
        return {(a, b, c) for a, b in edges for c, d in edges if b == d and a < c and not {(a, c), (c, a)} & edges}

    edges, union = edges_of(dag), set()
    for turned in subsets(sorted(edges)):
        other = edges.difference(turned) | {(v, u) for u, v in turned}
        parents = [[u for u, v in other if v == child] for child in range(len(dag))]
        if is_acyclic(parents) and v_structures(other) == v_structures(edges):
            union |= other
    return union


def count_connected_subsets(n, edges):
    def is_connected(subset):
        reached = {subset[0]}
        for _ in subset:
            reached |= {v for v in subset for u in reached if (u, v) in edges or (v, u) in edges}
        return len(reached) == len(subset)

    return sum(map(is_connected, subsets(range(n))[1:]))


def joint(n_states, dag, tables, do=None):
    """Return the probability of every row. A table has an axis per parent, then the child's."""
    do = do or {}
    return {
        row: math.prod(
            float(row[v] == do[v]) if v in do else tables[v][(*(row[u] for u in dag[v]), row[v])]
            for v in range(len(dag))
        )
        for row in itertools.product(*map(range, n_states))
    }


def matching(distribution, row):
    return {full: p for full, p in distribution.items() if all(x in (-1, y) for x, y in zip(row, full))}


def standard_floor(values):
    """The least variance of a column that is not rounded."""
    gaps = np.diff(np.unique(values))
    return max(gaps.min() ** 2 / 12 * (len(gaps) < 10), 1e-10 * values.var())


def regression_likelihood(y, continuous, discrete):
    """Return the log-likelihood of y, given lists of columns, and whether its strata share one variance."""
    floor, design = (
        standard_floor(y),
        np.column_stack([np.ones(len(y)), *((x - x.mean()) / x.std() for x in continuous)]),
    )

    slopes = np.linalg.lstsq(design, y, rcond=1e-7)[0]
    if continuous and np.var(y - design @ slopes) < 1e-10 * y.var():  # an exact relation has its coarsest term's floor
        kept = []
        for j in range(design.shape[1]):
            if np.linalg.matrix_rank(design[:, [*kept, j]], 1e-6) > len(kept):
                kept.append(j)
        for j, slope in zip(kept[1:], np.linalg.lstsq(design[:, kept], y)[0][1:]):
            floor = max(floor, slope**2 * standard_floor(continuous[j - 1]) / continuous[j - 1].var())

    def errors(rows):
        return y[rows] - design[rows] @ np.linalg.lstsq(design[rows], y[rows], rcond=1e-7)[0]

    def likelihood(errors):
        return -len(errors) / 2 * (math.log(2 * math.pi * max(np.mean(errors**2), floor)) + 1)

    overall, shares = errors(slice(None)), 2 * max(Counter(y).values()) > len(y)
    if not discrete:
        return likelihood(overall), shares
    strata = np.unique(np.column_stack(discrete), axis=0, return_inverse=True)[1].ravel()
    own, total, variance = [], 0.0, max(np.mean(overall**2), floor)
    for rows in (strata == stratum for stratum in set(strata)):
        if rows.sum() >= 6 + 2 * len(continuous):
            own.append(errors(rows))
        else:
            surprise = np.mean(overall[rows] ** 2) / variance
            surprise = surprise if variance > floor else max(surprise, 1)
            total -= rows.sum() / 2 * (math.log(2 * math.pi * variance) + surprise)
    return total + sum(map(likelihood, [np.concatenate(own)] if shares and own else own)), shares


def quartile_bins(values):
    levels = np.unique(values)[:-1]
    below = np.array([(values <= level).sum() for level in levels])[::-1]
    cuts = {levels[::-1][np.abs(below - len(values) * i / 4).argmin()] for i in (1, 2, 3)}
    return sum(values > cut for cut in cuts)


def mixed_scorer(X, is_continuous, criterion):
    """BIC, AIC or "bayes" of a float array, some of whose columns are codes."""
    codes = np.column_stack([quartile_bins(x) if is_it else x for x, is_it in zip(X.T, is_continuous)]).astype(int)
    n_states = (codes.max(axis=0) + 1).tolist()

    @cache
    def score(child, parents):
        if not is_continuous[child]:
            return local_score(codes.tolist(), n_states, child, parents, criterion)
        continuous, discrete = ([v for v in parents if is_continuous[v] == kind] for kind in (True, False))
        likelihood, shares = regression_likelihood(X[:, child], list(X.T[continuous]), list(X.T[discrete]))
        q = math.prod(n_states[v] for v in discrete)
        n_parameters = q * (len(continuous) + 1) + (1 if shares else q)
        edges = len(parents) * math.log(len(n_states)) * (criterion == "bayes")
        return likelihood - n_parameters * (1 if criterion == "aic" else math.log(len(X)) / 2) - edges

    return score


def bge_scorer(X):
    """The ratio of the marginal likelihoods of a family and of its parents."""
    n, Z = len(X), (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)

    def marginal(variables):
        k, part = len(variables), Z[:, list(variables)]
        gammas = sum(math.lgamma((n + k + 2 - i) / 2) - math.lgamma((k + 2 - i) / 2) for i in range(k))
        determinants = k * (k + 2) * math.log(0.5) - (n + k + 2) * np.linalg.slogdet(np.eye(k) / 2 + part.T @ part)[1]
        return gammas + (determinants - k * n * math.log(math.pi) - k * math.log(n + 1)) / 2

    return cache(lambda child, parents: marginal((child, *parents)) - marginal(parents))


def broken_line(line, x, stays_level=False, goes_on=False):
    """Read a line as doc/json_format.rst describes it."""
    knots, heights = line["knots"], np.array(line["heights"], float)
    inside = min(max(x, knots[0]), knots[-1])
    k = min(sum(knot <= inside for knot in knots), len(knots) - 1)
    slope = (heights[k] - heights[k - 1]) / (knots[k] - knots[k - 1])
    height = heights[k - 1] + slope * (inside - knots[k - 1])
    if x == inside or stays_level:
        return height
    if goes_on or len(knots) == 2:
        return height + slope * (x - inside)
    return height + np.array(line.get("slopes", [0, 0]))[int(x > inside)] * (x - inside)


def predictor(stored, parents):
    total = sum(broken_line(line, x) for line, x in zip(stored["inputs"], parents))
    for pair in stored.get("products", []):
        left, right = (broken_line(line, parents[line["input"]], stays_level=True) for line in pair)
        total = total + left * right
    return total


def logistic_probabilities(stored, parents):
    """Of each state, without the even share."""
    sums = predictor(stored, parents)
    if stored["ranks"] is None:
        odds = np.exp(np.array(stored["intercepts"]) + sums)
        return odds / odds.sum()
    below = [0, *(1 / (1 + math.exp(sums[0] - cut)) for cut in stored["intercepts"]), 1]
    return np.diff(below)[stored["ranks"]]


def _error_density(errors, e):
    if errors is None:
        return math.exp(-e * e / 2) / math.sqrt(2 * math.pi)
    return math.exp(e - math.exp(min(e, 100))) if errors == "extreme" else math.exp(broken_line(errors, e))


def _transformed_density(margin, warp, centre, spread, errors, y):
    """Integrate the errors' density over the interval that a value stands for."""
    knots, low, high = margin["knots"], y - margin["step"] / 2, y + margin["step"] / 2
    cell = min(sum(knot <= y for knot in knots), len(knots) - 1)
    is_atom = any(knots[cell - 1] <= atom <= knots[cell] for atom in margin["atoms"])
    if is_atom:
        low, high = knots[cell - 1], knots[cell]
    first, last = ((broken_line(warp, end, goes_on=True) - centre) / spread for end in (low, high))
    if low == high:
        k = min(sum(knot <= y for knot in warp["knots"]), len(warp["knots"]) - 1)
        slope = np.diff(warp["heights"])[k - 1] / np.diff(warp["knots"])[k - 1]
        return _error_density(errors, first) * slope / spread
    first = -224 if is_atom and cell == 1 else first
    last = 224 if is_atom and cell == len(knots) - 1 else last
    corners = [
        first,
        *(e for e in (errors["knots"] if isinstance(errors, dict) else (-8, 0, 8)) if first < e < last),
        last,
    ]
    pieces = (
        quad(lambda e: _error_density(errors, e), a, b, epsabs=0, epsrel=1e-8)[0]
        for a, b in itertools.pairwise(corners)
    )
    return sum(pieces) / (high - low)


def flexible_density(stored, y, parents):
    """Of a value within the range of the rows, from a stored model."""
    share, hurdle, far = 1.0, stored["hurdle"], stored["far"]
    if hurdle is not None:
        in_pile = 1 / (1 + math.exp(-hurdle["intercept"] - predictor(hurdle, parents)))
        if abs(y - hurdle["value"]) < hurdle["width"] / 2:
            return in_pile / hurdle["width"]
        share, y = 1 - in_pile, y - hurdle["hole"] * (y > hurdle["value"])
    if far is not None:
        margin, low, high = far["margin"], far["below"], far["above"]
        if (low is not None and y < low) or (high is not None and y > high):
            return share * _transformed_density(margin, margin, 0, 1, None, y)
        below = 0 if low is None else norm.cdf(broken_line(margin, low))
        share *= (1 if high is None else norm.cdf(broken_line(margin, high))) - below
    logs = [broken_line(p["spread"], x, stays_level=True) for p, x in zip(stored["inputs"], parents) if p["spread"]]
    centre, spread = predictor(stored, parents), stored["deviation"] * math.exp(sum(logs))
    return share * _transformed_density(stored["margin"], stored["warp"], centre, spread, stored["errors"], y)


def best_tobit(y, design, weights, floor):
    """Return the greatest log-likelihood of a linear regression whose values up to ``floor`` are censored."""

    def loss(p):
        errors = (y - design @ p[1:]) / math.exp(p[0])
        return -weights @ np.where(y <= floor, norm.logcdf(errors), norm.logpdf(errors) - p[0])

    return -minimize(loss, np.zeros(1 + design.shape[1])).fun


def best_logit(is_on, design, weights):
    signs = np.where(is_on, 1, -1)
    return -minimize(lambda p: weights @ np.logaddexp(0, -signs * (design @ p)), np.zeros(design.shape[1])).fun
