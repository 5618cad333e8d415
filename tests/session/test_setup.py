"""`inflight.setup()`, which happens once in a process, so each test has its own."""

from support.processes import python, require_gpu_libraries, script


def run(folder, source, device="sim"):
    result = python(script(folder, source), cwd=folder, INFLIGHT_DEVICE=device, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_importing_is_light_and_setup_needs_no_drawing_or_compiler(tmp_path):
    source = """
        import sys, inflight
        heavy = {"numpy", "simpy", "numba", "cupy", "matplotlib", "IPython", "ipywidgets", "typer"}
        print(sorted(heavy & set(sys.modules)))
        inflight.setup()
        print(sorted(heavy & set(sys.modules) - {"numpy", "simpy"}))
    """
    before, _banner, after = run(tmp_path, source)
    assert before == after == "[]"


def test_setup_twice_keeps_the_device_and_its_arrays(tmp_path):
    source = """
        import inflight
        inflight.setup()
        import cupy as cp
        x = cp.arange(4)
        inflight.setup()
        inflight.setup(profile="H100")
        import cupy
        print(cupy is cp, int(x.sum()))
    """
    *banners, last = run(tmp_path, source)
    assert len(banners) == 3 and len(set(banners)) == 1 and "simulator" in banners[0]
    assert last == "True 6"


def test_each_failed_setup_says_why_and_the_next_still_works(tmp_path):
    script(tmp_path, "format = 1\n[measured]\nmultiprocessors = 4", "small.toml")
    source = """
        import os, inflight
        def attempt(device, **options):
            os.environ["INFLIGHT_DEVICE"] = device
            try:
                inflight.setup(**options)
            except inflight.InflightError as error:
                print(error)
        attempt("cuda")
        attempt("gpu")
        attempt("sim", profile="absent")
        attempt("gpu", profile="small.toml")
        attempt("sim", profile="h100")
        import cupy as cp
        print(cp.cuda.Device().attributes["MultiProcessorCount"])
    """
    said = ["auto, gpu or sim", "asks for a real GPU", "Shipped profiles: ", "(small)", "Restart", "4"]
    for words, line in zip(said, run(tmp_path, source), strict=True):
        assert words in line


def test_the_real_libraries_imported_too_early_give_way_with_one_note(tmp_path):
    require_gpu_libraries()
    source = """
        import cupy as cp, cupyx.scipy as outside_the_subset, numba.cuda
        from numba import cuda
        import inflight
        inflight.clock()
        inflight.setup()
        inflight.setup()
        @cuda.jit
        def double(x):
            x[cuda.grid(1)] *= 2
        x = cp.arange(4)
        double[1, 4](x)
        print(x, numba.cuda is cuda)
    """
    banner, note, again, result = run(tmp_path, source)
    assert banner == again and "inflight.setup()" in note and "CuPy" in note
    assert result == "[0 2 4 6] True"
