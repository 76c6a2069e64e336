"""An imitation of NumPy 1 on Windows, whose default integer has 32 bits.

`install()`, called before aftertaste is imported, rewrites the package's source as it loads: each
call that would give the default integer gives 32 bits. Kernels are left alone, as Numba's default
integer has 64 bits on Windows too.
"""

import ast
import builtins
from importlib.machinery import SourceFileLoader

import numpy as np

MAKERS = {"arange", "array", "asarray", "full", "repeat", "tile", "append", "where", "permutation"}
TYPED = {"astype", "zeros", "ones", "empty", "fromiter"}
SUMS = {"sum", "cumsum", "prod"}


def is_wide(value):
    if isinstance(value, list | tuple):
        return any(map(is_wide, value))
    is_numpy = isinstance(value, np.ndarray | np.generic)
    return value is np.int64 or (is_numpy and value.dtype in (np.int64, np.uint32))


def narrow_call(function, /, *args, **kwargs):
    result = function(*args, **kwargs)
    if not isinstance(result, np.ndarray | np.generic) or result.dtype != np.int64:
        return result
    name, given = function.__name__, [*args, *kwargs.values()]
    if name in TYPED:
        is_default = any(each is int for each in given)
    else:
        # A shape or a number of repeats has no say in the type.
        values = given[1:] if name == "full" else given[:1] if name in ("repeat", "tile") else given
        values = [getattr(function, "__self__", None), *values]
        is_numpys = all(type(each).__module__.split(".")[0] != "polars" for each in values)
        is_default = is_numpys and not is_wide(values)
    if not is_default:
        return result
    narrow = result.astype(np.int32)
    # Given Python integers that need 64 bits, NumPy takes those. A sum wraps round.
    return narrow if name in SUMS or np.array_equal(narrow, result) else result


class Narrowing(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        decorators = {ast.unparse(each) for each in node.decorator_list}
        return node if decorators & {"kernel", "helper"} else self.generic_visit(node)

    def visit_Call(self, node):
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in MAKERS | TYPED | SUMS:
            node.func, node.args = ast.Name("narrow_call", ast.Load()), [node.func, *node.args]
        return node


def install():
    builtins.narrow_call = narrow_call
    get_code = SourceFileLoader.get_code

    def narrowed_code(loader, name):
        if name.partition(".")[0] != "aftertaste":
            return get_code(loader, name)
        tree = Narrowing().visit(ast.parse(loader.get_source(name)))
        return compile(ast.fix_missing_locations(tree), loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = narrowed_code
