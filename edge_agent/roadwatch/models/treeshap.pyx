"""Exact TreeSHAP, over a table of root-to-leaf paths, so that a unit needs neither xgboost nor shap.

A path gives each distinct feature on it an interval and z, the share of training weight that fell inside. With o = 1
where the row is inside, a leaf of value v adds to feature j

    v * (o_j - z_j) * integral over u in [0, 1] of the product over k != j of (z_k + u * (o_k - z_k))

The integrand is a polynomial, so a few Gauss-Legendre points give it exactly. Short paths are padded with o = z = 1.
"""

cimport cython
from libc.stdint cimport uint16_t

import math

import numpy as np

from roadwatch.models.session import columns_of

cdef enum:
    DEEPEST = 32
    LANES = 4  # points of the integral that are worked on at once

MAX_DEPTH = DEEPEST


def path_dtype(depth):
    steps = [("feature", "<u2"), ("low", "<f4"), ("high", "<f4"), ("share", "<f4")]  # low < value <= high
    return np.dtype([("output", "<u2"), ("value", "<f4"), *((name, kind, (depth,)) for name, kind in steps)])


cdef struct Step:
    uint16_t column
    float share  # z
    float surprise  # o - z


@cython.final
cdef class TreeShap:
    cdef int width
    cdef object outputs
    cdef const float[::1] values
    cdef const uint16_t[:, ::1] columns  # by path and step, as are the next three
    cdef const float[:, ::1] low, high, share
    cdef const float[:, ::1] points, weights  # in groups of LANES

    def __init__(self, paths, features, metered):
        depth = paths["feature"].shape[1]
        if paths.dtype != path_dtype(depth) or depth > MAX_DEPTH or paths["feature"].max() >= len(features):
            raise ValueError("the table of tree paths is malformed")
        if not (np.isfinite(paths["value"]).all() and ((paths["share"] >= 0) & (paths["share"] <= 1)).all()):
            raise ValueError("the table of tree paths holds impossible numbers")
        rule = np.array(_gauss_legendre(LANES * math.ceil(depth / (2.0 * LANES))), np.float32)
        self.points, self.weights = rule.T.reshape(2, -1, LANES).copy()
        self.width = len(metered)
        order = np.argsort(paths["output"], kind="stable")
        self.outputs, self.values = paths["output"][order], paths["value"][order]
        self.columns = columns_of(features, metered).astype(np.uint16)[paths["feature"][order]]
        self.low, self.high, self.share = [paths[name][order] for name in ("low", "high", "share")]

    def contributions(self, const float[:] row, output):
        """What each of the meter's features adds to one output's margin."""
        if row.shape[0] != self.width:
            raise ValueError("expected a row of the meter's features")
        result = np.zeros(self.width)
        cdef double[::1] totals = result
        cdef Step steps[DEEPEST]
        cdef Py_ssize_t path, first, end, group
        cdef int count
        first, end = np.searchsorted(self.outputs, np.array([output, output + 1], np.uint16)).tolist()
        for path in range(first, end):
            count = self._follow(path, row, steps)
            for group in range(self.points.shape[0] if count else 0):
                integrate(steps, count, self.values[path], &self.points[group, 0], &self.weights[group, 0], &totals[0])
        return result

    def splits(self):
        """The column and value of each split, which is the upper bound of some path. Others are infinite."""
        return np.asarray(self.columns).ravel(), np.asarray(self.high).ravel()

    @cython.boundscheck(False)  # the table and the row's width have been checked
    @cython.initializedcheck(False)
    cdef inline int _follow(self, Py_ssize_t path, const float[:] row, Step* steps) noexcept:
        """Fills in the steps of a path that bear on this row, and returns their number."""
        cdef int at, count = 0
        cdef bint is_inside
        cdef float value, share
        for at in range(self.columns.shape[1]):
            value, share = row[self.columns[path, at]], self.share[path, at]
            is_inside = (value > self.low[path, at]) & (value <= self.high[path, at])
            if share < 1:
                steps[count] = Step(self.columns[path, at], share, is_inside - share)
                count += 1
            elif not is_inside:  # a tree for another kind of row starts with a step that all its training rows took
                return 0
        return count


cdef inline void integrate(
    const Step* steps, int count, float value, const float* points, const float* weights, double* totals
) noexcept:
    """The product over all other steps is that of the steps before times that of the steps after."""
    cdef float before[DEEPEST][LANES]
    cdef float product[LANES]
    cdef float integral
    cdef int at, lane
    for lane in range(LANES):
        product[lane] = weights[lane]
    for at in range(count):
        for lane in range(LANES):
            before[at][lane] = product[lane]
            product[lane] *= steps[at].share + points[lane] * steps[at].surprise
    for lane in range(LANES):
        product[lane] = value
    for at in range(count - 1, -1, -1):
        integral = 0
        for lane in range(LANES):
            integral += before[at][lane] * product[lane]
            product[lane] *= steps[at].share + points[lane] * steps[at].surprise
        totals[steps[at].column] += integral * steps[at].surprise


def _gauss_legendre(count):
    """Points in [0, 1] and their weights, exact for paths of twice as many features. numpy's own would load LAPACK."""
    rule = []
    for index in range(count):
        point = math.cos(math.pi * (index + 0.75) / (count + 0.5))
        for _ in range(8):  # Newton's method on the Legendre polynomial
            before, value = 1.0, point
            for degree in range(2, count + 1):
                before, value = value, ((2 * degree - 1) * point * value - (degree - 1) * before) / degree
            slope = count * (point * value - before) / (point**2 - 1)
            point -= value / slope
        rule.append(((1 + point) / 2, 1 / ((1 - point**2) * slope**2)))
    return rule
