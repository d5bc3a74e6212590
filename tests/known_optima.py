"""Problems whose least Σ|f| is known: (residuals, start, optimum)."""

import numpy as np
from numpy import cos, exp, sin, sqrt


def el_attar(x):
    t = np.linspace(0, 5, 51)
    y = exp(-t) / 2 - exp(-2 * t) + exp(-3 * t) / 2
    y += 1.5 * exp(-1.5 * t) * sin(7 * t) + exp(-2.5 * t) * sin(5 * t)
    return x[0] * exp(-x[1] * t) * cos(x[2] * t + x[3]) + x[4] * exp(-x[5] * t) - y


def el_attar_vidyasagar_dutta_1(x):
    a, b = x
    return np.array([a**2 + b - 10, a + b**2 - 7, a**2 - b**3 - 1])


def el_attar_vidyasagar_dutta_2(x):
    a, b, c = x
    return np.array(
        [
            a**2 + b**2 + c**2 - 1,
            a**2 + b**2 + (c - 2) ** 2,
            a + b + c - 1,
            a + b - c + 1,
            2 * a**3 + 6 * b**2 + 2 * (5 * c - a + 1) ** 2,
            a**2 - 9 * c,
        ]
    )


def madsen(x):
    a, b = x
    return np.array([a**2 + b**2 + a * b, sin(a), cos(b)])


def watson(x):
    t, p = np.arange(1, 30) / 29, np.polynomial.Polynomial(x)
    return np.append(p.deriv()(t) - p(t) ** 2 - 1, [x[0], x[1] - x[0] ** 2 - 1])


def brown_dennis(x):
    t = np.arange(1, 21) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2


def jennrich_sampson(x):
    i = np.arange(1, 11)
    return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1])


def rosenbrock(x):
    return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def powell_singular(x):
    a, b, c, d = x
    return np.array([a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2])


PROBLEMS = {
    fun.__name__: (fun, np.array(start, dtype=float), optimum)
    for fun, start, optimum in [
        (el_attar_vidyasagar_dutta_1, [1, 2], 0.47042422655),
        (el_attar_vidyasagar_dutta_2, [1, 1, 1], 7.8942267343),
        (el_attar, [2, 2, 7, 0, -2, 1], 0.55981306536),
        (madsen, [3, 1], 1.0),
        (watson, [0.5] * 6, 0.19357913433),
        (brown_dennis, [25, 5, -5, -1], 903.2343318),
        (jennrich_sampson, [0.3, 0.4], 32.091941057),
        (rosenbrock, [-1.2, 1], 0.0),
        (powell_singular, [3, -1, 0, 1], 0.0),
    ]
}


def exact_jacobian(fun):
    """Derivatives by a complex step, which has no truncation error to speak of."""
    return lambda x: np.array([fun(x + 1e-30j * e).imag * 1e30 for e in np.eye(len(x))]).T
