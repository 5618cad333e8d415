import re
import tomllib
from dataclasses import replace

import pytest

import inflight
from inflight.devices.sim.profile import load_profile, locate
from inflight.errors import SetupError

TOP = "format = 1\n[measured]\n"


@pytest.mark.parametrize("name", [None, "h100", "H100"])
def test_shipped_names(name):
    assert load_profile(name).multiprocessors == 132


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_partial_file_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "my laptop.toml"
    path.write_text(TOP + "link_gbs = 12\nsync_us = 2.5  # µs\n", encoding, newline=newline)
    assert load_profile(path) == replace(load_profile("h100"), name="my laptop", link_gbs=12, sync_us=2.5)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "format = 1"),
        ("format = 2", "format = 1"),
        ("format = 1\nname = 3", "`name`.*text"),
        ("format = 1\nlink_gbs = 3", r"`link_gbs`.*\[measured\]"),
        (TOP + "name = 'mine'", r"`name`.*\[section\]"),
        (TOP + "link_gbs = 12,5", "line 3"),
        (TOP + "link_gps = 12", "`link_gps`.*`link_gbs`"),
        (TOP + "link_gbs = '12'", "`link_gbs`.*'12'"),
        (TOP + "link_gbs = true", "`link_gbs`.*True"),
        (TOP + "link_gbs = 0", r"`link_gbs`.*\d.* 0\.$"),
        (TOP + "link_gbs = nan", r"`link_gbs`.*\d.* nan"),
        (TOP + "link_gbs = 1" + "0" * 400, r"`link_gbs`.*\d.* 10{400}"),
        (TOP + "link_gbs = 1\n[published]\nlink_gbs = 2", "`link_gbs`.*twice"),
        (TOP + "multiprocessors = 1.5", r"`multiprocessors`.* 1\.5"),
        (TOP + "highest_priority = 5", "`highest_priority`.* 0.* 5"),
        (TOP + "threads_per_multiprocessor = 64", "`threads_per_multiprocessor`.* 1024.* 64"),
        (TOP + "shared_bytes_per_multiprocessor = 228", "`shared_bytes_per_multiprocessor`.*_per_block`"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, text, named):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    with pytest.raises(SetupError) as raised:
        load_profile(path)
    assert re.search(named, str(raised.value)) and "mine.toml" in str(raised.value)


def test_a_binary_file_or_a_folder(tmp_path):
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    for path in (tmp_path / "binary", tmp_path):
        with pytest.raises(SetupError, match="profile"):
            load_profile(path)


@pytest.mark.parametrize("profile", ["h200", "", 100, {"link_gbs": 1}, "a\0b"])
def test_what_is_no_profile_gets_the_shipped_name(profile):
    with pytest.raises(SetupError, match="h100"):
        load_profile(profile)


def test_memory_that_a_file_sets_is_all_usable_unless_it_names_the_contexts_share(tmp_path):
    path = tmp_path / "tiny.toml"
    path.write_text("format = 1\n[published]\nmemory_mib = 64\n")
    assert load_profile(path).context_mib == 0
    path.write_text("format = 1\n[published]\nmemory_mib = 64\ncontext_mib = 64\n")
    with pytest.raises(SetupError, match=r"`context_mib`.*`memory_mib`"):
        load_profile(path)


def test_cuda_11_loads_eagerly_and_has_no_call_to_initialize_a_device():
    def program():
        from cuda.bindings import driver, runtime

        runtime.cudaSetDevice(0)
        print(driver.cuDevicePrimaryCtxGetState(0)[2], driver.cuModuleGetLoadingMode()[1].name)
        runtime.cudaInitDevice(0, 0, 0)

    run = inflight.fresh(sim="cuda11")(program)()
    assert run.output == "0 CU_MODULE_EAGER_LOADING\n"
    assert re.search(r"cudaInitDevice.* 12\.0", run.error)


def test_a_file_can_build_on_a_shipped_profile_and_mark_its_guesses(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('format = 1\nbase = "tiny-pcie4"\n[assumed]\nlink_gbs = 30\n')
    assert load_profile(path) == replace(load_profile("tiny-pcie4"), name="mine", link_gbs=30)
    for base in ('"absent"', f"'{path}'", "3"):
        path.write_text(f"format = 1\nbase = {base}\n")
        with pytest.raises(SetupError, match="`base`.*" + re.escape(base.strip("'\""))):
            load_profile(path)


def test_a_file_that_sets_the_memorys_speed_has_no_cache_unless_it_names_one(tmp_path):
    path = tmp_path / "older.toml"
    path.write_text(TOP + "memory_gbs = 200\n")
    assert load_profile(path) == replace(load_profile("h100"), name="older", memory_gbs=200, cache_bytes=0)
    path.write_text(TOP + "memory_gbs = 200\ncache_bytes = 4096\n")
    assert load_profile(path).cache_bytes == 4096


def test_the_t4_says_where_its_figures_are_from_and_claims_no_measurement():
    def program():
        import cupy as cp

        properties = cp.cuda.runtime.getDeviceProperties(0)
        print(properties["name"].decode(), properties["multiProcessorCount"])

    assert inflight.fresh(sim="t4")(program)().output == "T4 model from published figures (simulated) 40\n"
    assert "measured" not in tomllib.loads(locate("t4").read_text("utf-8"))


def test_an_older_files_time_for_mixed_calls_becomes_a_share(tmp_path):
    path = tmp_path / "older.toml"
    path.write_text(TOP + "cupy_launch_us = 10\nswitch_call_us = 4\n")
    assert load_profile(path).mixed_call_share == pytest.approx(0.1)


def test_one_speed_for_pageable_copies_serves_both_directions(tmp_path):
    path = tmp_path / "older.toml"
    path.write_text(TOP + "pageable_gbs = 5\n")
    assert load_profile(path).pageable_download_gbs == 5
