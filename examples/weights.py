"""A model's weights as arrays that nothing can write, so that `constants=` need not copy them."""

from safetensors import safe_open


def load_frozen(path, wanted):
    with safe_open(path, "numpy") as file:
        return {name: _frozen(path, name) for name in filter(wanted, sorted(file.keys()))}


def _frozen(path, name):
    with safe_open(path, "numpy") as file:  # for each tensor, since an open file keeps all that was read in memory
        array = file.get_tensor(name).copy()  # the library's array is a view of a writable buffer
    array.setflags(write=False)
    return array
