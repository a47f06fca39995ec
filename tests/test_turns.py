from benchmarks.turns import in_turns, timed


def test_ratios_are_taken_within_a_turn_and_the_order_reverses():
    order = []

    def contender(name, seconds):
        return lambda turn: order.append(name) or seconds[turn]

    # The machine is ten times slower in the second turn.
    timings = in_turns({"ours": contender("ours", [1, 10, 1]), "theirs": contender("theirs", [3, 40, 2])}, turns=3)
    assert order == ["ours", "theirs", "theirs", "ours", "ours", "theirs"]
    assert f"{timings.speedup('ours', over='theirs'):.1f}" == "3.0 (2.0–4.0)"
    assert timings.seconds("theirs") == (3, 2, 40)


def test_timed_reads_the_clock_around_the_work():
    now = [5.0]
    assert timed(lambda: now.append(7.5), clock=lambda: now[-1])(0) == 2.5
