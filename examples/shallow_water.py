"""A drop falls into a basin: the shallow-water equations, by Lax-Friedrichs steps on a square grid."""

import numpy as np

CELLS, STEPS = 300, 1200
GRAVITY, SPACING, DT = 9.81, 0.1, 0.004


def neighbours(field):
    return 0.25 * (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2])


def divergence(along_x, along_y):
    return (along_x[2:, 1:-1] - along_x[:-2, 1:-1] + along_y[1:-1, 2:] - along_y[1:-1, :-2]) / (2 * SPACING)


def reflect(field, sign_x, sign_y):
    field[0, :] = sign_x * field[1, :]
    field[-1, :] = sign_x * field[-2, :]
    field[:, 0] = sign_y * field[:, 1]
    field[:, -1] = sign_y * field[:, -2]


position = np.linspace(-1, 1, CELLS)
depth = 1 + 0.4 * np.exp(-40 * ((position[:, None] - 0.3) ** 2 + position[None, :] ** 2))
flow_x = np.zeros_like(depth)
flow_y = np.zeros_like(depth)

for step in range(1, STEPS + 1):
    pressure = 0.5 * GRAVITY * depth**2
    shear = flow_x * flow_y / depth
    new_depth = neighbours(depth) - DT * divergence(flow_x, flow_y)
    new_x = neighbours(flow_x) - DT * divergence(flow_x**2 / depth + pressure, shear)
    new_y = neighbours(flow_y) - DT * divergence(shear, flow_y**2 / depth + pressure)
    depth[1:-1, 1:-1] = new_depth
    flow_x[1:-1, 1:-1] = new_x
    flow_y[1:-1, 1:-1] = new_y
    reflect(depth, 1, 1)
    reflect(flow_x, -1, 1)
    reflect(flow_y, 1, -1)
    if step % 200 == 0:
        volume = depth[1:-1, 1:-1].sum() * SPACING**2
        print(f"t = {step * DT:4.1f} s   highest crest {depth.max():.5f} m   volume {volume:.4f} m3")
