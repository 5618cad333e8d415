"""`setup(devices=..., needs=...)`, on machines that are made up."""

import os

import pytest
from support.processes import python, script

from inflight.cli.doctor import examine
from inflight.course.built_in import built_in_course
from inflight.devices.cupti.managed_rules import NO_MANAGED, OVERSUBSCRIBE, Cap
from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.devices.sim.profile import load_profile
from inflight.errors import SetupError
from inflight.session import choice, current, needs
from inflight.session.choice import Choice
from inflight.session.fresh import Job, environment
from inflight.session.needs import DeviceRequest, decide, lack

CARD = Choice("Card", "it worked", "", 8, gpus=1, pages_on_demand=True)
ONE_IS_TOO_FEW = lack("two-gpus", CARD)
WSL, PAIR, NONE = CARD._replace(pages_on_demand=False), CARD._replace(gpus=2), Choice(None, "no driver")


@pytest.fixture
def machine(monkeypatch):
    def arrange(found, **variables):
        for name in (NO_MANAGED, OVERSUBSCRIBE, INHERITED_PROFILE, choice.INHERITED_CHOICE):
            monkeypatch.delenv(name, raising=False)
        for name, value in {"INFLIGHT_DEVICE": "gpu", **variables}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(choice, "look_for_gpu", lambda: found)

    return arrange


@pytest.mark.parametrize(
    ("need", "found", "variables", "cap"),
    [
        (None, CARD, {NO_MANAGED: "1"}, None),
        ("managed", CARD, {}, Cap.FREE_MEMORY),
        ("managed", CARD, {NO_MANAGED: "0"}, Cap.FREE_MEMORY),
        ("managed", CARD, {NO_MANAGED: "", OVERSUBSCRIBE: "1"}, Cap.FREE_MEMORY),
        ("oversubscription", CARD, {OVERSUBSCRIBE: "1"}, Cap.OVERSUBSCRIBED),
        ("two-gpus", PAIR, {NO_MANAGED: "1"}, None),
    ],
)
def test_a_gpu_that_will_do_is_taken(machine, need, found, variables, cap):
    machine(found, **variables)
    assert decide(DeviceRequest(needs=need)) == found._replace(managed_cap=cap)


@pytest.mark.parametrize(
    ("request_", "found", "variables", "said"),
    [
        (DeviceRequest(needs="managed"), CARD, {NO_MANAGED: "1"}, NO_MANAGED),
        (DeviceRequest(needs="managed"), CARD, {NO_MANAGED: "yes"}, NO_MANAGED),
        (DeviceRequest(needs="managed"), WSL, {}, "concurrentManagedAccess"),
        (DeviceRequest(needs="managed"), NONE, {}, "no driver"),
        (DeviceRequest(needs="oversubscription"), CARD, {}, f"{OVERSUBSCRIBE}=1"),
        (DeviceRequest(needs="oversubscription"), CARD, {OVERSUBSCRIBE: "1", NO_MANAGED: "1"}, NO_MANAGED),
        (DeviceRequest(needs="oversubscription"), WSL, {OVERSUBSCRIBE: "1"}, "concurrentManagedAccess"),
        (DeviceRequest(needs="two-gpus"), CARD, {}, ONE_IS_TOO_FEW),
        (DeviceRequest("small", needs="managed"), CARD, {}, "profile"),
        (DeviceRequest(devices=2), PAIR, {}, "devices"),
    ],
)
def test_otherwise_the_simulator_is_declared_even_when_a_gpu_is_demanded(
    machine, request_, found, variables, said
):
    machine(found, **variables)
    chosen = decide(request_)
    assert chosen.gpu is None and chosen.reason.startswith("setup(") and said in chosen.reason
    assert chosen.managed_cap != Cap.OVERSUBSCRIBED


@pytest.mark.parametrize(
    "options",
    [
        *({"devices": value} for value in (0, 9, True, 2.0, "2")),
        *({"needs": value} for value in ("", "two_gpus", ["managed"])),
        {"devices": 1, "needs": "two-gpus"},
    ],
    ids=str,
)
def test_bad_values_are_named(options):
    with pytest.raises(SetupError, match=next(iter(options))):
        current.start(**options)


def test_a_running_gpu_cannot_give_way_to_the_simulator(machine):
    machine(CARD, **{NO_MANAGED: "1"})
    running = current.Session(None, CARD)
    assert current._mismatch(running, DeviceRequest()) is None
    assert NO_MANAGED in current._mismatch(running, DeviceRequest(needs="managed"))
    assert ONE_IS_TOO_FEW in current._mismatch(running, DeviceRequest(needs="two-gpus"))
    assert "simulator" in current._mismatch(running, DeviceRequest(devices=1))


@pytest.mark.sim
def test_a_fresh_process_on_the_gpu_keeps_a_simulated_parents_cap(machine, monkeypatch):
    machine(CARD)
    monkeypatch.setattr(
        current, "_session", current.start()._replace(choice=decide(DeviceRequest(needs="oversubscription")))
    )
    monkeypatch.setattr(environment, "_gpu", lambda: CARD)
    monkeypatch.setattr(os, "environ", environment.environment_for({}, environment.place(Job("", gpu=True))))
    assert decide(DeviceRequest()) == CARD._replace(managed_cap=Cap.FREE_MEMORY)


def test_the_doctor_says_what_the_last_lessons_will_use(machine, capsys):
    machine(CARD)
    assert examine(built_in_course()) == 0
    ten, eleven, twelve = capsys.readouterr().out.splitlines()[-3:]
    assert [CARD.gpu in line for line in (ten, eleven, twelve)] == [True, False, False]
    assert " 10 " in ten and OVERSUBSCRIBE in eleven and ONE_IS_TOO_FEW in twelve


def test_the_number_of_gpus_is_set_once_and_reaches_fresh_processes(tmp_path):
    source = """
        import inflight
        def attempt(**options):
            try:
                inflight.setup(**options)
            except inflight.InflightError as error:
                print(error)
        def count():
            import cupy
            return cupy.cuda.runtime.getDeviceCount()
        attempt(devices=3, profile="absent")
        attempt(needs="two-gpus")
        attempt(needs="managed", devices=2)
        attempt(devices=3)
        attempt(needs="oversubscription")
        print(count(), inflight.fresh(sim="small")(count)().value)
    """
    result = python(script(tmp_path, source), INFLIGHT_DEVICE="sim")
    said = [
        "Cannot read",
        "2 GPUs",
        "2 GPUs",
        "simulates 2 GPUs, not 3",
        "cannot change its device to",
        "2 2",
    ]
    assert result.returncode == 0, result.stderr
    for words, line in zip(said, result.stdout.splitlines(), strict=True):
        assert words in line


def test_oversubscription_takes_the_tiny_profile_though_a_gpu_is_demanded():
    program = "import inflight; inflight.setup(needs='oversubscription')"
    result = python("-c", program, INFLIGHT_DEVICE="gpu", **{OVERSUBSCRIBE: None})
    assert load_profile(needs.TINY_PROFILE).name in result.stdout, result.stderr
    assert f'because setup(needs="{needs.OVERSUBSCRIPTION}")' in result.stdout
