"""Starts `fresh.child`. Outside that package, so as to turn the collector off before its imports."""

import gc

if __name__ == "__main__":
    gc.disable()
    from inflight.session.fresh.child import main

    main()
