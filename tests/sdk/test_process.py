from paraph.sdk import process


def test_time_out_interrupts_first_and_leaves_the_log(tmp_path):
    script = 'trap "echo saved $WHAT; exit 1" INT; sleep 60'
    options = {"values": {"WHAT": "state"}, "interrupt_seconds": 60, "log": tmp_path / "log"}
    done = process.run(["sh", "-c", script], tmp_path, 1, **options)
    assert (done.problem, done.status) == ("was stopped after 1 s", 1)
    assert done.out == (tmp_path / "log").read_bytes() == b"saved state\n"


def test_program_that_ignores_the_interrupt_is_killed(tmp_path):
    done = process.run(["sh", "-c", 'trap "" INT; sleep 60'], tmp_path, 0.5, interrupt_seconds=0.2)
    assert done.problem == "was stopped after 0.5 s"
    assert done.status != 0
