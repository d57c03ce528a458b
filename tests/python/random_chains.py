"""Random chains of array statements over temporaries, in the styles that fusion meets."""


def _shifted(random, name, rank):
    """A stencil over the interior of an array."""
    points = [", ".join(random.choices([":-2", "1:-1", "2:"], k=rank)) for _ in range(3)]
    return " + ".join(f"{random.choice([0.5, 0.25, -1.0])} * {name}[{at}]" for at in points)


def _statement(random, new, x, y, rank):
    """Lines that bind `new` to an array of the same shape as `x` and `y`."""
    inside = ", ".join(["1:-1"] * rank)
    axis = random.randrange(rank)
    before = ":, " * axis
    start = random.choice([f"np.zeros_like({x})", f"{y}.copy()", f"{x} * {y}"])
    return random.choice(
        [
            [f"{new} = {start}", f"{new}[{inside}] = {_shifted(random, x, rank)}"],
            [f"{new} = {start}", f"{new}[{inside}] += {_shifted(random, y, rank)}"],
            [f"{new} = np.pad({_shifted(random, x, rank)}, 1, mode='edge')"],
            [f"{new} = np.pad({_shifted(random, x, rank)}, 1)"],
            [f"{new} = np.pad({x}[{', '.join(['2:-2'] * rank)}], 2, mode='edge')"],
            [f"{new} = {x} - {y}", f"{new}[{before}0] = {new}[{before}2]", f"{new}[-1] = 1.0"],
            [f"{new} = np.concatenate([{x}[{before}1:], {y}[{before}-1:]], axis={axis})"],
            [f"{new} = np.cumsum({x} * {y}, axis={axis}) / 64"],
            [f"{new} = {x} - ({y} * {x}).max(axis={axis}, keepdims=True)"],
            [f"{new} = {start}", f"{new}[{before}1::2] = {x}[{before}:-1:2] + {y}[{before}1::2]"],
            [f"{new} = np.roll({x}, 1, {axis}) + {y}"],
            [f"{new} = (({x} + {y}).ravel() * 0.5).reshape({x}.shape) + {y}"],
            [f"{new} = np.stack([{x}, {y}, {x} * {y}]).max(axis=0)"],
            [f"{new} = {start}", "for _ in range(3):", f"    {new} = 0.5 * {new} + {y}"],
            [f"{new} = {start}", f"{new}[1:] -= {x}[:-1]", f"b[...] = {new}"],
            [f"{new} = {x} + {y}", f"a[{inside}] = {_shifted(random, new, rank)}"],
        ]
    )


def write_chain(random):
    """The source of `kernel(a, b)`, and the rank of its arguments."""
    rank = random.choice([1, 2, 2, 2, 3])
    names, lines = ["a", "b"], []
    for number in range(random.randint(2, 5)):
        lines += _statement(random, f"t{number}", names[-1], random.choice(names), rank)
        names.append(f"t{number}")
    last = names[-1]
    results = [
        _shifted(random, last, rank),
        f"{last}[:-1:2] + {last}[1::2]",
        f"({last} - {random.choice(names)}).max()",
        f"{last}[2:] * {random.choice(names)}[:-2]",
    ]
    lines.append("return " + ", ".join(random.sample(results, random.choice([1, 1, 2]))))
    body = "".join(f"    {line}\n" for line in lines)
    return f"import numpy as np\n\n\ndef kernel(a, b):\n{body}", rank
