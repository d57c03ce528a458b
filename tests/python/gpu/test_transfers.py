"""Data goes to the device once, and comes back only when the host needs it."""

import threading

import numpy as np
import schedules as s
from devices import TARGET, offload_threshold, on_device

import levada

DEFAULT = 100_000


def moved(counts):
    return counts["bytes_to_device"], counts["bytes_to_host"]


def test_a_time_loop_transfers_once_in_and_once_out():
    u = s.numbers(300, 300)
    for threshold in (0, DEFAULT):
        counts = on_device(s.time_loop, u, 6, threshold=threshold)
        assert moved(counts) == (u.nbytes, u.nbytes)
        assert counts["launches"] >= 12


def test_small_work_stays_on_the_host():
    counts = on_device(s.time_loop, s.numbers(12, 12), 6, threshold=DEFAULT)
    assert (counts["launches"], *moved(counts)) == (0, 0, 0)


def test_temporaries_and_what_is_overwritten_do_not_move():
    def into(out, a):
        smooth = s.five_points(np.exp(a))
        out[:] = s.five_points(smooth)

    out, a = np.empty((60, 60)), s.numbers(64, 64)
    assert moved(on_device(into, out, a)) == (a.nbytes, out.nbytes)


def test_the_host_fetches_single_elements_that_it_needs():
    def until_small(u):
        steps = 0
        while u[3, 4] > 1e-3:
            u *= 0.5
            steps += 1
        return steps

    u = np.ones((50, 50))
    assert moved(on_device(until_small, u)) == (u.nbytes, u.nbytes + 10 * 8)


def test_short_sequential_work_follows_its_arrays():
    def with_sources(u, places, steps):
        for _ in range(steps):
            u *= 0.9
            for k in range(len(places)):
                u[places[k]] = u[places[k] - 1] + k

    u, places = s.numbers(50_000), np.array([5, 6, 700, 5, 9, 11])
    to_device, to_host = moved(on_device(with_sources, u, places, 8))
    assert to_device == u.nbytes + places.nbytes
    assert to_host < 1.1 * u.nbytes


def test_a_long_scalar_loop_takes_its_arrays_to_the_host():
    def flood(n):
        seen, stack = np.zeros(n), [0]
        while stack:
            here = stack.pop()
            seen[here] = here + seen[here // 2]
            stack += [child for child in (2 * here + 1, 2 * here + 2) if child < n]
        return seen

    def with_rare_kernels(a):
        a *= 2
        for i in range(1, len(a)):
            a[i] += a[i - 1] / 2
            if i % 20_000 == 0:
                a -= 1

    assert on_device(flood, 50_000)["launches"] == 1
    assert on_device(with_rare_kernels, s.numbers(50_000))["launches"] < 50


def test_work_can_alternate_between_the_sides():
    def alternate(a, steps):
        for _ in range(steps):
            a *= 1.5
            a.sort()
            a -= a[::-1] * 0.25
        return [a[k:] + k for k in range(steps)], a.tolist()

    assert on_device(alternate, s.numbers(500), 3)["launches"] >= 9


def test_a_recursive_function_launches_kernels():
    def smooth_down(a):
        if len(a) < 8:
            return a * 2
        coarse = smooth_down(a[::2] + a[1::2])
        a[::2] += coarse
        return a - 1

    assert on_device(smooth_down, s.numbers(256))["launches"] >= 10


def test_arguments_that_overlap_share_their_copy():
    def shift(a, b):
        a += 1
        b *= a
        return b.sum()

    whole = s.numbers(1001)
    assert moved(on_device(shift, whole[1:], whole[:-1]))[0] == whole.nbytes


def test_a_read_only_view_of_a_written_array_sees_the_writes():
    def double(a, seen):
        a *= 2
        return seen[7], seen.sum()

    whole = s.numbers(200)
    seen = whole[:150]
    seen.flags.writeable = False
    on_device(double, whole[5:], seen)


def test_threads_may_share_a_device_and_the_columns_of_one_array():
    @levada.jit(target=TARGET)
    def bump(column):
        column += 1

    table = np.zeros((5000, 4))

    def work(k):
        for _ in range(30):
            bump(table[:, k])

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    with offload_threshold(0):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (table == 30).all()


def test_what_was_written_before_an_exception_comes_back():
    def late_failure(a, where):
        a += 1
        return a[where]

    assert on_device(late_failure, s.numbers(100), np.array([3, 4, 5, 100, 7]))["launches"] >= 2


def test_print_sees_what_the_device_wrote(capsys):
    def chatty(a):
        for step in range(2):
            a += 1
            print(step, a[:6])

    with offload_threshold(0):
        levada.jit(chatty, target=TARGET)(np.zeros(100, int))
    assert capsys.readouterr().out == "0 [1 1 1 1 1 1]\n1 [2 2 2 2 2 2]\n"
