"""Hot loops as programs really hold them: with objects, lists, dicts, recursion and the odd print."""

import collections
import dataclasses
import heapq
import io
import math

import numpy as np

from bench.workload import workload


class Tracker:
    def __init__(self, dt):
        self.F = np.eye(4) + dt * np.eye(4, k=2)
        self.H, self.Q, self.R = np.eye(2, 4), 0.01 * np.eye(4), 0.25 * np.eye(2)
        self.x, self.P = np.zeros(4), np.eye(4)
        self.updates = 0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        gain = self.P @ self.H.T @ np.linalg.inv(self.H @ self.P @ self.H.T + self.R)
        self.x = self.x + gain @ (z - self.H @ self.x)
        self.P = (np.eye(4) - gain @ self.H) @ self.P
        self.updates += 1


def track(tracker, fixes):
    path = []
    for fix in fixes:
        tracker.predict()
        if not np.isnan(fix).any():
            tracker.update(fix)
        path.append(tracker.x.copy())
    return np.array(path), tracker.updates


@workload(rtol=1e-8)
def kalman_class(rng):
    fixes = np.cumsum(rng.normal(0.1, 0.2, (2000, 2)), axis=0)
    fixes[rng.random(2000) < 0.1] = np.nan
    return track, (Tracker(0.1), fixes)


class Dense:
    def __init__(self, rng, inputs, outputs):
        self.w, self.b = rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)

    def forward(self, x):
        self.x = x
        return x @ self.w + self.b

    def backward(self, blame, rate):
        earlier = blame @ self.w.T
        self.w -= rate * self.x.T @ blame
        self.b -= rate * blame.sum(axis=0)
        return earlier


class Tanh:
    def forward(self, x):
        self.y = np.tanh(x)
        return self.y

    def backward(self, blame, rate):
        return blame * (1 - self.y**2)


def fit(layers, x, y, epochs, batch=32):
    history = {"loss": []}
    for _ in range(epochs):
        for start in range(0, len(x), batch):
            out = x[start : start + batch]
            for layer in layers:
                out = layer.forward(out)
            blame = (out - y[start : start + batch]) / batch
            history["loss"].append(float(np.sum(blame**2)))
            for layer in reversed(layers):
                blame = layer.backward(blame, 0.05)
    return history


@workload(rtol=1e-7)
def layers_in_a_list(rng):
    x = rng.standard_normal((2048, 8))
    layers = [Dense(rng, 8, 16), Tanh(), Dense(rng, 16, 16), Tanh(), Dense(rng, 16, 1)]
    return fit, (layers, x, np.sin(x[:, :1]), 8)


@dataclasses.dataclass
class Body:
    mass: float
    position: np.ndarray
    velocity: np.ndarray


def orbit(bodies, steps, dt=0.001):
    for _ in range(steps):
        for body in bodies:
            pull = np.zeros(3)
            for other in bodies:
                if other is not body:
                    gap = other.position - body.position
                    pull += other.mass * gap / (np.linalg.norm(gap) ** 3 + 0.1)
            body.velocity = body.velocity + dt * pull
        for body in bodies:
            body.position += dt * body.velocity
    return sum(0.5 * body.mass * body.velocity @ body.velocity for body in bodies)


@workload(rtol=1e-8)
def list_of_objects(rng):
    return orbit, ([Body(rng.random(), rng.normal(size=3), rng.normal(size=3)) for _ in range(50)], 4)


def pendulum(t, state):
    return np.array([state[1], -0.1 * state[1] - np.sin(state[0]) + 0.2 * np.cos(t)])


def integrate(slope, state, end, log, tolerance=1e-6):
    t, h, times, states = 0.0, 0.01, [], []
    while t < end:
        first = slope(t, state)
        second = slope(t + h, state + h * first)
        error = np.max(np.abs(h * (second - first) / 2))
        if error <= tolerance:
            t, state = t + h, state + h * (first + second) / 2
            times.append(t)
            states.append(state)
            if len(times) % 1000 == 0:
                print(f"t = {t:.2f}", file=log)
        h *= 0.5 if error > tolerance else 1.05
    return np.array(times), np.array(states), log.getvalue()


@workload(rtol=1e-8, compiles_whole=False)
def appends_and_a_rare_print(rng):
    return integrate, (pendulum, rng.uniform(0.5, 1, 2), 8.0, io.StringIO())


def close_pairs(points, radius):
    cells = {}
    for i in range(len(points)):
        key = (int(points[i, 0] / radius), int(points[i, 1] / radius))
        cells.setdefault(key, []).append(i)
    pairs = []
    for (cx, cy), members in cells.items():
        for dx in (-1, 0, 1):
            for dy in (-1, 0, 1):
                for j in cells.get((cx + dx, cy + dy), []):
                    for i in members:
                        if i < j and np.hypot(*(points[i] - points[j])) < radius:
                            pairs.append((i, j))
    return np.array(pairs)


@workload(rtol=1e-9)
def dict_of_lists(rng):
    return close_pairs, (rng.random((3000, 2)), 0.02)


def cheapest_route(cost):
    rows, columns = cost.shape
    best = np.full(cost.shape, np.inf)
    best[0, 0] = 0.0
    frontier, settled = [(0.0, 0, 0)], set()
    while frontier:
        so_far, i, j = heapq.heappop(frontier)
        if (i, j) in settled:
            continue
        settled.add((i, j))
        for a, b in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
            if 0 <= a < rows and 0 <= b < columns and so_far + cost[a, b] < best[a, b]:
                best[a, b] = so_far + cost[a, b]
                heapq.heappush(frontier, (float(best[a, b]), a, b))
    return best


@workload(rtol=1e-9)
def heap_and_set(rng):
    return cheapest_route, (rng.random((130, 130)),)


def blob_sizes(mask):
    seen, sizes = np.zeros(mask.shape, bool), []
    for i, j in np.ndindex(*mask.shape):
        if mask[i, j] and not seen[i, j]:
            seen[i, j], queue, size = True, collections.deque([(i, j)]), 0
            while queue:
                y, x = queue.popleft()
                size += 1
                for v, u in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)):
                    if 0 <= v < mask.shape[0] and 0 <= u < mask.shape[1] and mask[v, u] and not seen[v, u]:
                        seen[v, u] = True
                        queue.append((v, u))
            sizes.append(size)
    return np.array(sorted(sizes))


@workload(rtol=1e-9)
def queue_flood_fill(rng):
    return blob_sizes, (rng.random((220, 220)) < 0.55,)


def v_cycle(u, f, h):
    for _ in range(3):
        u[1:-1] += 0.6 * ((u[2:] + u[:-2] + h * h * f[1:-1]) / 2 - u[1:-1])
    if len(u) > 3:
        residual = np.zeros_like(u)
        residual[1:-1] = f[1:-1] + (u[2:] - 2 * u[1:-1] + u[:-2]) / h**2
        correction = v_cycle(np.zeros(len(u) // 2 + 1), residual[::2].copy(), 2 * h)
        u[::2] += correction
        u[1::2] += (correction[1:] + correction[:-1]) / 2
    return u


def simpson(a, b, whole, tolerance, k):
    middle = (a + b) / 2
    left, right = panel(a, middle, k), panel(middle, b, k)
    if abs(left + right - whole) < tolerance:
        return left + right
    return simpson(a, middle, left, tolerance / 2, k) + simpson(middle, b, right, tolerance / 2, k)


def panel(a, b, k):
    return (b - a) / 6 * (math.sin(k * a * a) + 4 * math.sin(k * ((a + b) / 2) ** 2) + math.sin(k * b * b))


def solve_and_integrate(f, cycles, k):
    u = np.zeros_like(f)
    for _ in range(cycles):
        u = v_cycle(u, f, 1 / (len(f) - 1))
    return u, simpson(0.0, 3.0, panel(0.0, 3.0, k), 1e-8, k)


@workload(rtol=1e-7)
def recursion(rng):
    return solve_and_integrate, (rng.standard_normal(1025), 60, rng.uniform(20, 21))


def tax(income, allowance):
    if income <= allowance:
        return 0.0
    return (
        0.2 * (income - allowance)
        if income < 50_000
        else 0.2 * (50_000 - allowance) + 0.4 * (income - 50_000)
    )


def spread(row):
    return (row.max() - row.min()) / (1 + row.std())


def per_element_and_per_row(incomes):
    owed = np.vectorize(tax)(incomes, 12_000.0)
    return np.apply_along_axis(spread, 1, owed), np.fromiter((row @ row for row in owed), float)


@workload(rtol=1e-9)
def vectorize_and_apply(rng):
    return per_element_and_per_row, (rng.lognormal(10.3, 0.6, (2000, 40)),)


def windows(signal, width, hop):
    for start in range(0, len(signal) - width + 1, hop):
        yield start, signal[start : start + width]


def loudest(signal):
    levels = [(float(np.sqrt(np.mean(window**2))), start) for start, window in windows(signal, 64, 16)]
    return max(levels), np.array([level for level, _ in levels])


@workload(rtol=1e-9)
def generator_and_comprehension(rng):
    return loudest, (rng.standard_normal(100_000),)


def settle(trades, opening):
    late = trades["time"] - opening > np.timedelta64(30, "m")
    value = np.where(late, trades["price"] * trades["size"], 0.0)
    position = 0
    for trade in trades[:20_000]:
        position += trade["size"] if trade["buy"] else -trade["size"]
    return value.sum(), position, trades["time"][late].min(), (trades["price"].view(np.int64) >> 52).max()


@workload(rtol=1e-9)
def records_and_dates(rng):
    n, opening = 400_000, np.datetime64("2024-03-01T09:00", "s")
    trades = np.empty(n, [("time", "M8[s]"), ("price", "f8"), ("size", "i8"), ("buy", "?")])
    trades["time"], trades["price"] = opening + rng.integers(0, 20_000, n), rng.uniform(10, 20, n)
    trades["size"], trades["buy"] = rng.integers(1, 500, n), rng.random(n) < 0.5
    return settle, (trades, opening)
